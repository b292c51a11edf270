package labtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the path of slipway, which has slipway-agent beside it. Both are built once, unless
// $SLIPWAY_TEST_BINARY names a slipway to test instead.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SLIPWAY_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	// A fixed place needs no cleaning up, and spares the next test the link step.
	dir := filepath.Join(root, "bin", "labtest")
	return filepath.Join(dir, "slipway"), errors.Join(build(root, dir), dependOnSources(root))
})

func build(root, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// go test runs several packages at once.
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-o", dir, "./cmd/...")
	cmd.Dir, cmd.Env = root, startingEnv
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// startingEnv still finds Go's caches after a test has changed $HOME.
var startingEnv = os.Environ()

// dependOnSources lists the source directories, because go test reuses a result until something
// that the test process itself looked at has changed.
func dependOnSources(root string) error {
	var err error
	for _, dir := range []string{"cmd", "internal", "pkg"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return err
}
