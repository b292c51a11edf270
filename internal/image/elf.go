package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

var elfMachines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// linkage is what a program or library needs in order to load. A static program needs nothing.
type linkage struct {
	loader    string
	libraries []string
}

// inspectELF fails unless path is a whole program or library for arch. The error reads on from the file's name.
func inspectELF(path, arch string) (linkage, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return linkage{}, errMissing
	case err != nil:
		return linkage{}, fmt.Errorf("cannot be read: %w", err)
	case !info.Mode().IsRegular():
		return linkage{}, errors.New("is not a regular file")
	}
	file, err := elf.Open(path)
	if err != nil {
		return linkage{}, fmt.Errorf("is not a whole Linux program: %w", err)
	}
	defer file.Close()
	if file.Machine != elfMachines[arch] {
		return linkage{}, fmt.Errorf("is built for %s, not %s", machineName(file.Machine), arch)
	}

	var needs linkage
	for _, segment := range file.Progs {
		if segment.Off+segment.Filesz > uint64(info.Size()) {
			return linkage{}, errors.New("is not a whole Linux program: it is cut short")
		}
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			if err != nil {
				return linkage{}, fmt.Errorf("cannot be read: %w", err)
			}
			needs.loader, _, _ = strings.Cut(string(loader), "\x00")
		}
	}
	// The first section header is reserved. In Go programs, patchelf overwrites it with what looks like a dynamic section.
	if len(file.Sections) > 0 {
		file.Sections[0].Type = elf.SHT_NULL
	}
	if needs.libraries, err = file.ImportedLibraries(); err != nil {
		return linkage{}, fmt.Errorf("cannot be read: %w", err)
	}
	return needs, nil
}

var errMissing = errors.New("is missing")

func machineName(machine elf.Machine) string {
	for arch, known := range elfMachines {
		if known == machine {
			return arch
		}
	}
	return machine.String()
}
