//go:build linux

package lab

import (
	"context"
	"os"
	"testing"
)

const LabsDir = labsDir

// NewCgroup makes a cgroup beneath the test's own, and returns its directories.
func NewCgroup(t *testing.T, name string) []string {
	t.Helper()
	own, err := cgroupOf(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	child := own.child(name)
	if err := child.create(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := child.destroy(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return child
}
