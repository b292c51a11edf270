package runlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Log {
	t.Helper()
	log, err := Open(dir, "apply")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

func TestEachRunHasAPrivateLogWithEveryDetail(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	log, other := open(t, dir), open(t, dir)
	log.Debug("a command")
	text, _ := os.ReadFile(log.Path())
	info, err := os.Stat(log.Path())
	if err != nil || info.Mode() != 0o600 || !strings.Contains(string(text), "a command") || log.Path() == other.Path() {
		t.Errorf("%s (%v, %v) holds %q", log.Path(), info, err, text)
	}
}

func TestOnlyTheOldestLogsAreDeleted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "home [2]")
	first := open(t, dir)
	old := func(i int) string { return filepath.Join(dir, fmt.Sprintf("20200101T%06dZ-plan-1.log", i)) }
	notes := filepath.Join(dir, "notes.log")
	paths := []string{notes}
	for i := range keptLogs {
		paths = append(paths, old(i))
	}
	for _, path := range paths {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	open(t, dir)
	for path, want := range map[string]bool{old(0): false, old(1): false, old(2): true, first.Path(): true, notes: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v, want kept: %t", path, err, want)
		}
	}
}
