//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	qemuProgram = "qemu-system-x86_64"
	// addressParameter tells a VM its address, on the kernel's command line.
	addressParameter = "lab.address="
	// portSocket, in the host's directory, is QEMU's end of guestPort.
	portSocket = "port.sock"
)

// qemuArguments name the host's files relative to its directory, since a socket's path must be short.
func qemuArguments(order bootOrder) []string {
	kernelParameters := []string{
		"root=/dev/vda", "rootfstype=ext4", "rw", "console=ttyS0", "quiet", "panic=-1", "net.ifnames=0",
		addressParameter + order.IP.String(),
		// A check of the timer that fails on a busy machine, and work that is slow under emulation.
		"no_timer_check", "mitigations=off", "cryptomgr.notests", "init_on_alloc=0", "audit=0",
	}
	return []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-S", "-qmp", "stdio",
		// QEMU takes the first accelerator that works.
		"-accel", "kvm", "-accel", "tcg", "-cpu", "max,la57=off", "-smp", "2", "-m", "2048",
		"-kernel", filepath.Join(order.RootFS, kernelFile), "-initrd", filepath.Join(order.RootFS, initrdFile),
		"-append", strings.Join(kernelParameters, " "),
		"-chardev", "file,id=console,append=on,path=" + bootLogFile, "-serial", "chardev:console",
		// What the VM has flushed outlives QEMU in this machine's page cache.
		"-drive", "if=virtio,format=raw,cache=unsafe,discard=unmap,file=" + filepath.Join(filepath.Base(order.Disk), diskFile),
		"-netdev", "tap,id=cable,script=no,downscript=no,ifname=" + cableName(order.IP),
		"-device", "virtio-net-pci,netdev=cable,romfile=,mac=" + macOf(order.IP).String(),
		"-device", "virtio-rng-pci",
		"-chardev", "socket,id=port,server=on,wait=off,path=" + portSocket,
		"-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,id=port,chardev=port,nr=1",
	}
}

// monitorMessage is what we need of a line from QEMU's monitor.
type monitorMessage struct {
	Event string `json:"event"`
	Data  struct {
		Open bool `json:"open"`
	} `json:"data"`
}

// superviseVM runs QEMU until the VM is off, and relays shells to it. As the first process of its
// PID namespace, it takes QEMU with it however it ends.
func superviseVM(order bootOrder) error {
	unix.Umask(0o077)
	unix.CloseOnExec(3)
	if err := os.Chdir(filepath.Dir(order.Disk)); err != nil {
		return err
	}
	relay, err := startRelay()
	if err != nil {
		return err
	}
	qemu := exec.Command(order.QEMU, qemuArguments(order)...)
	qemu.Stderr = os.Stderr
	commands, stdinErr := qemu.StdinPipe()
	output, stdoutErr := qemu.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, qemu.Start()); err != nil {
		return err
	}
	// The VM is paused until now, so no event is missed. If QEMU has failed, Wait says so.
	_, _ = io.WriteString(commands, `{"execute": "qmp_capabilities"} {"execute": "cont"}`)
	for monitor := json.NewDecoder(output); ; {
		var message monitorMessage
		if err := monitor.Decode(&message); err != nil {
			break
		}
		switch message.Event {
		case "RESUME":
			if err := reportVMBooted(); err != nil {
				return err
			}
		case "RESET", "VSERPORT_CHANGE":
			relay.disconnect()
			if message.Data.Open {
				relay.connect()
			}
		}
	}
	if err := qemu.Wait(); err != nil {
		return fmt.Errorf("%s: %w", qemuProgram, err)
	}
	return nil
}

// reportVMBooted does nothing when QEMU resumes a second time, as it does after its disk was full.
var reportVMBooted = sync.OnceValue(func() error {
	_, err := unix.Write(3, []byte(bootedReport))
	return errors.Join(err, unix.Close(3))
})
