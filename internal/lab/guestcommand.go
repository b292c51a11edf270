//go:build linux

package lab

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// cannotRun is the status that env gives its own failures.
const cannotRun = 125

// serveCommand runs one command inside the VM.
func serveCommand(request ssh.NewChannel) {
	if request.ChannelType() != commandChannel {
		_ = request.Reject(ssh.UnknownChannelType, "another version of slipway made this VM: wipe it, or use that version")
		return
	}
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	status, err := runCommand(channel, requests)
	if err != nil {
		fmt.Fprintln(channel.Stderr(), err)
		status = cannotRun
	}
	_, _ = channel.SendRequest(exitRequest, false, ssh.Marshal(exitMessage{uint32(status)}))
}

func runCommand(channel ssh.Channel, requests <-chan *ssh.Request) (int, error) {
	input := bufio.NewReader(channel)
	var order guestCommand
	if err := gob.NewDecoder(input).Decode(&order); err != nil {
		return 0, err
	}
	cmd := rootCommand(order.Argv, order.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: order.HasTerminal}
	if order.HasTerminal {
		return runOnTerminal(cmd, order.Size, input, channel, requests)
	}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	// Unlike cmd.Stdin, this does not make Wait wait for the end of the input.
	stdin, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(stdin, input)
		stdin.Close()
	}()
	go obey(requests, cmd.Process, nil)
	return waitForStatus(cmd)
}

func runOnTerminal(cmd *exec.Cmd, size terminalSize, input io.Reader, output io.Writer, requests <-chan *ssh.Request) (int, error) {
	master, terminal, err := openTerminal()
	if err != nil {
		return 0, err
	}
	defer master.Close()
	resize(master, size)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	if err := errors.Join(cmd.Start(), terminal.Close()); err != nil {
		return 0, err
	}
	go func() { _, _ = io.Copy(master, input) }()
	go obey(requests, cmd.Process, master)
	// The copy ends with an error, once no process has the terminal open.
	_, _ = io.Copy(output, master)
	return waitForStatus(cmd)
}

// obey carries out the caller's requests, and hangs up on the process if the caller goes away.
func obey(requests <-chan *ssh.Request, process *os.Process, master *os.File) {
	for request := range requests {
		var signal signalMessage
		var size terminalSize
		switch {
		case request.Type == signalRequest && ssh.Unmarshal(request.Payload, &signal) == nil:
			_ = process.Signal(syscall.Signal(signal.Number))
		case request.Type == resizeRequest && master != nil && ssh.Unmarshal(request.Payload, &size) == nil:
			resize(master, size)
		}
	}
	_ = process.Signal(unix.SIGHUP)
}

func openTerminal() (master, terminal *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)); err == nil {
		terminal, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
	}
	return master, terminal, err
}

func resize(master *os.File, size terminalSize) {
	_ = unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(size.Columns), Row: uint16(size.Rows)})
}
