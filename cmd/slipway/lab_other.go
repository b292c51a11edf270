//go:build !linux

package main

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func newLabCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "lab",
		Short:              "Rehearse a Clusterfile on throwaway hosts (Linux only)",
		DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return fault.Refused("a lab is made of Linux namespaces: run it as root on a Linux machine or virtual machine")
		},
	}
}
