// Command slipway builds and maintains Kubernetes clusters over SSH.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// exitStatus ends the program with a child's status and no message of its own.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Restoring the default handler lets a second Ctrl-C end a run that is slow to stop.
	context.AfterFunc(ctx, stop)

	err := execute(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "slipway:", err)
	}
	return fault.ExitCode(err)
}
