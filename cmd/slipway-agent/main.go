//go:build linux

// Command slipway-agent is Slipway's program on each host. As a service it keeps the API address,
// the pod network and a master's image mirror in place; its other verbs are called by slipway over SSH.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/daemon"
	"github.com/slipway-k8s/slipway/internal/agent/install"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

var errUsage = errors.New("this program is installed and run by slipway")

func main() {
	err := errUsage
	if len(os.Args) == 2 {
		err = dispatch(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "slipway-agent:", err)
		os.Exit(1)
	}
}

func dispatch(verb string) error {
	host := install.Host{Root: "/"}
	switch verb {
	case protocol.VerbRun:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return daemon.Run(ctx, config.Path)
	case protocol.VerbInspect:
		record, err := host.Inspect()
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(record)
	case protocol.VerbClaim:
		return serve(host.Claim)
	case protocol.VerbWrite:
		return serve(host.Write)
	case protocol.VerbStart:
		return serve(host.Start)
	case protocol.VerbInstall:
		return serve(host.Install)
	case protocol.VerbExpect:
		return serve(host.Expect)
	case protocol.VerbHold:
		return serve(host.Hold)
	case protocol.VerbRelease:
		return serve(host.Release)
	case protocol.VerbUnpack:
		return serve(host.Unpack)
	case protocol.VerbOnce:
		return serve(host.Once)
	case protocol.VerbPublish:
		return serve(host.Publish)
	case protocol.VerbMark:
		return serve(host.Mark)
	case protocol.VerbUndo:
		return serve(func(struct{}) error { return host.Undo() })
	default:
		return errUsage
	}
}

// serve acts only on a whole request, so a connection that breaks early changes nothing.
func serve[Request any](handle func(Request) error) error {
	var request Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	return handle(request)
}
