package main

import (
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// platform is the architecture of --platform.
type platform string

func (p *platform) Type() string   { return "linux/ARCH" }
func (p *platform) String() string { return "linux/" + string(*p) }

func (p *platform) Set(value string) error {
	*p = platform(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value)), "linux/"), "/v8"))
	if *p != "amd64" && *p != "arm64" {
		return fault.BadInput("use linux/amd64 or linux/arm64")
	}
	return nil
}

func defaultPlatform() *platform { return new(platform(runtime.GOARCH)) }

func addPlatformFlag(cmd *cobra.Command) *platform {
	arch := defaultPlatform()
	cmd.Flags().Var(arch, "platform", "the hosts' platform")
	return arch
}
