// Package remote calls the agent on a host, over SSH.
package remote

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

// Agent is the agent at the far end of a connection.
type Agent struct{ Conn *ssh.Client }

func call[Request any](ctx context.Context, a Agent, verb string, request Request) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	hasOwnLimit := verb == protocol.VerbOnce
	return a.Conn.Run(ctx, ssh.Command{Args: lock.Working(protocol.AgentPath, verb), Stdin: bytes.NewReader(body), Unlimited: hasOwnLimit})
}

// Inspect reads the host's record.
func (a Agent) Inspect(ctx context.Context) (*protocol.Record, error) {
	output, err := a.Conn.Output(ctx, protocol.AgentPath, protocol.VerbInspect)
	if err != nil {
		return nil, err
	}
	return protocol.DecodeRecord(output)
}

// Claim starts or confirms the host's record.
func (a Agent) Claim(ctx context.Context, request protocol.Claim) error {
	return call(ctx, a, protocol.VerbClaim, request)
}

// Write writes files in order, each atomically.
func (a Agent) Write(ctx context.Context, files ...protocol.File) error {
	return call(ctx, a, protocol.VerbWrite, protocol.Write{Files: files})
}

// Start enables and runs a unit.
func (a Agent) Start(ctx context.Context, request protocol.Start) error {
	return call(ctx, a, protocol.VerbStart, request)
}

// Install unpacks a layer that has been uploaded.
func (a Agent) Install(ctx context.Context, request protocol.Install) error {
	return call(ctx, a, protocol.VerbInstall, request)
}

// Expect notes an image set whose blobs are about to be uploaded.
func (a Agent) Expect(ctx context.Context, set protocol.ImageSet) error {
	return call(ctx, a, protocol.VerbExpect, set)
}

// Hold verifies an image set that has been uploaded, and has it served.
func (a Agent) Hold(ctx context.Context, set protocol.ImageSet) error {
	return call(ctx, a, protocol.VerbHold, set)
}

// Release removes the image sets of this name.
func (a Agent) Release(ctx context.Context, name string) error {
	return call(ctx, a, protocol.VerbRelease, protocol.Release{Name: name})
}

// Mark records the host's stage.
func (a Agent) Mark(ctx context.Context, stage protocol.Stage) error {
	return call(ctx, a, protocol.VerbMark, protocol.Mark{Stage: stage})
}

// Undo removes everything in the host's record, and the agent.
func (a Agent) Undo(ctx context.Context) error {
	return call(ctx, a, protocol.VerbUndo, struct{}{})
}

// Unpack fills a directory from archives that have been uploaded.
func (a Agent) Unpack(ctx context.Context, request protocol.Unpack) error {
	return call(ctx, a, protocol.VerbUnpack, request)
}

// Once runs a script, which goes on to its end or its limit even if ctx ends first.
func (a Agent) Once(ctx context.Context, request protocol.Once) error {
	return call(ctx, a, protocol.VerbOnce, request)
}

// Publish puts an image set into a registry's storage.
func (a Agent) Publish(ctx context.Context, request protocol.Publish) error {
	return call(ctx, a, protocol.VerbPublish, request)
}
