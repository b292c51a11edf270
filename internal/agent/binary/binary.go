// Package binary finds the agent program that slipway gives to hosts.
package binary

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Program is an agent for one architecture.
type Program struct {
	Content []byte
	Digest  string
}

var programs = map[string]func() (*Program, error){
	"amd64": sync.OnceValues(func() (*Program, error) { return load("amd64", elf.EM_X86_64) }),
	"arm64": sync.OnceValues(func() (*Program, error) { return load("arm64", elf.EM_AARCH64) }),
}

// For returns the embedded agent, or else the one beside this program.
func For(arch string) (*Program, error) {
	program, known := programs[arch]
	if !known {
		return nil, fmt.Errorf("there is no agent for %s", arch)
	}
	return program()
}

func load(arch string, machine elf.Machine) (*Program, error) {
	content, err := embedded.ReadFile("embedded/" + arch)
	if err != nil {
		content, err = installed(machine)
	}
	if err != nil {
		return nil, fmt.Errorf("no agent for linux/%s is built into this slipway (`make build` does that), and %w", arch, err)
	}
	return &Program{Content: content, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(content))}, nil
}

func installed(machine elf.Machine) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return beside(self, machine)
}

func beside(self string, machine elf.Machine) ([]byte, error) {
	path := filepath.Join(filepath.Dir(self), "slipway-agent")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if program, err := elf.NewFile(bytes.NewReader(content)); err != nil || program.Machine != machine {
		return nil, fmt.Errorf("%s is for another system", path)
	}
	return content, nil
}
