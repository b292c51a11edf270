//go:build linux

package lab

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func TestNewerRecordIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, recordFile), []byte(`{"hosts": "reshaped", "version": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := readRecord(dir); !errors.Is(err, fault.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
