package binary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAgentBesideUsServesOnlyItsOwnArchitecture(t *testing.T) {
	self := filepath.Join(t.TempDir(), "slipway")
	path := self + "-agent"
	refused := func(machine elf.Machine, says string) {
		t.Helper()
		if _, err := beside(self, machine); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	put := func(content []byte) {
		if err := os.WriteFile(path, content, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	refused(elf.EM_AARCH64, path)
	put([]byte("\xcf\xfa\xed\xfe a program for macOS"))
	refused(elf.EM_AARCH64, "another system")

	header := elf.Header64{Machine: uint16(elf.EM_AARCH64), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	program, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		t.Fatal(err)
	}
	put(program)
	refused(elf.EM_X86_64, "another system")
	if got, err := beside(self, elf.EM_AARCH64); err != nil || !bytes.Equal(got, program) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnUnknownArchitectureIsNamed(t *testing.T) {
	if _, err := For("riscv64"); err == nil || !strings.Contains(err.Error(), "riscv64") {
		t.Errorf("got %v", err)
	}
}
