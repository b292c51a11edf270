//go:build linux

package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

const (
	scriptLog  = protocol.StateDir + "/scripts.log"
	shownBytes = 4 << 10
)

// once does something unless the record has its key, and then adds the key in place of its other revisions.
func (h Host) once(key string, do func() error) error {
	record, err := h.load()
	if err != nil || slices.Contains(record.Done, key) {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return h.update(func(record *protocol.Record) error {
		record.MarkDone(key)
		return nil
	})
}

// Once outlasts the run that asked for it: a script that was cut off would have to run a second time.
func (h Host) Once(request protocol.Once) error {
	held := make(chan os.Signal, 1)
	signal.Notify(held, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	defer signal.Stop(held)
	return h.once(request.Key, func() error {
		err := h.update(func(record *protocol.Record) error {
			if request.Undo != nil {
				record.Undo = append(withoutUndo(record.Undo, request.Key), protocol.Undo{Key: request.Key, Script: *request.Undo})
			}
			return nil
		})
		if err != nil || request.Shell == "" {
			return err
		}
		return h.runScript(request.Script)
	})
}

func withoutUndo(scripts []protocol.Undo, key string) []protocol.Undo {
	return slices.DeleteFunc(scripts, func(undo protocol.Undo) bool { return undo.Key == key })
}

func (h Host) runUndoScripts(record *protocol.Record) error {
	for _, undo := range slices.Backward(record.Undo) {
		// After a script that failed, its counterpart may well fail too, and for ever.
		if err := h.runScript(undo.Script); err != nil && slices.Contains(record.Done, undo.Key) {
			return fmt.Errorf("%w\nMend the cause, or the script in %s, and run again", err, undo.Dir)
		}
		err := h.update(func(record *protocol.Record) error {
			record.Undo = withoutUndo(record.Undo, undo.Key)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runScript writes to a file, which unlike the SSH session stays open. A failure quotes the end.
func (h Host) runScript(script protocol.Script) error {
	log, err := os.OpenFile(h.path(scriptLog), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintf(log, "--- %s %s\n", time.Now().UTC().Format(time.RFC3339), script.Name)
	start, err := log.Stat()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), script.Limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", script.Shell)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.path(script.Dir), log, log
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=/root", "USER=root"}, script.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	keepDescriptors()
	if err = cmd.Run(); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("timed out after %s (see --command-timeout)", script.Limit)
	}
	return fmt.Errorf("%s\n%s failed: %w; all its output is in %s", endOf(log, start.Size()), script.Name, err, scriptLog)
}

// keepDescriptors hides the work lock from a script, as a daemon that it starts would hold it for good.
func keepDescriptors() {
	open, _ := os.ReadDir("/proc/self/fd") // bash needs /proc no less
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

func endOf(log *os.File, from int64) string {
	if info, err := log.Stat(); err == nil {
		from = max(from, info.Size()-shownBytes)
	}
	end := make([]byte, shownBytes)
	n, _ := log.ReadAt(end, from) // it is seldom filled
	return strings.TrimSpace(string(end[:n]))
}
