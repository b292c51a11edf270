package labtest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// The login of every registry from StartRegistry.
const (
	RegistryUser     = "builder"
	RegistryPassword = `p:a "s" $s`
)

// RegistryProgram is the path of Docker Distribution. Where apt cannot supply it, the test is skipped, or fails when CI=true.
func RegistryProgram(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("apt-get"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the registry comes from Debian's package, and there is no apt-get")
	}
	_, source, _, _ := runtime.Caller(0)
	script := exec.Command(filepath.Join(filepath.Dir(source), "../../hack/lab-image/registry.sh"))
	script.Env = startingEnv
	return strings.TrimSpace(Run(t, script).Must().Stdout)
}

// StartRegistry runs one with a password on loopback until the test ends, and returns its address. command says in which network.
func StartRegistry(t testing.TB, command func(argv ...string) *exec.Cmd) string {
	t.Helper()
	dir := t.TempDir()
	hash, _ := bcrypt.GenerateFromPassword([]byte(RegistryPassword), bcrypt.MinCost)
	for name, content := range map[string]string{
		"htpasswd": RegistryUser + ":" + string(hash),
		"config.yml": fmt.Sprintf("version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: %q}}\nauth: {htpasswd: {realm: test, path: %q}}\n",
			dir+"/data", dir+"/htpasswd"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := command(RegistryProgram(t), "serve", dir+"/config.yml")
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return match[1]
		}
	}
	t.Fatal("the registry ended before it listened")
	return ""
}
