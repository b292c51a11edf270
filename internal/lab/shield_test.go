//go:build linux

package lab

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The filter runs in an interpreter here, because a real swapoff that got through would harm this machine.
func TestFilterDeniesSwapKernelLogAndDiskNodesOnly(t *testing.T) {
	var program []bpf.Instruction
	for _, raw := range systemCallFilter() {
		program = append(program, bpf.RawInstruction{Op: raw.Code, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}.Disassemble())
	}
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	for name, call := range map[string]struct {
		number, thirdArgument uint32
		denied                bool
	}{
		"swapon":         {unix.SYS_SWAPON, 0, true},
		"swapoff":        {unix.SYS_SWAPOFF, 0, true},
		"syslog":         {unix.SYS_SYSLOG, 0, true},
		"block node":     {unix.SYS_MKNODAT, unix.S_IFBLK | 0o600, true},
		"character node": {unix.SYS_MKNODAT, unix.S_IFCHR | 0o600, false},
		"write":          {unix.SYS_WRITE, unix.S_IFBLK, false},
	} {
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data, call.number)
		binary.BigEndian.PutUint32(data[4:], auditArchitectures[runtime.GOARCH])
		binary.BigEndian.PutUint32(data[32:], call.thirdArgument)
		verdict, err := machine.Run(data)
		if denied := uint32(verdict) != unix.SECCOMP_RET_ALLOW; err != nil || denied != call.denied {
			t.Errorf("%s: verdict %#x, error %v", name, verdict, err)
		}
	}
}
