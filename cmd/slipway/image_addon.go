package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/addon"
)

func newImageAddonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "addon NAME [VERSION]",
		Short: "Build an add-on's bundle ahead of time",
		Long: "Build an add-on's charts or manifest and its container images into the local store, from upstream or from a directory.\n" +
			"apply builds a missing bundle from upstream by itself.\n\n" +
			"NAME is one of " + strings.Join(addon.Names(), ", ") + ", or a provider: local, ceph or postgres.",
		Example:   "  slipway image addon longhorn --arch amd64\n  slipway image addon postgres 1.30.2 --from ./cloudnative-pg",
		Args:      cobra.RangeArgs(1, 2),
		ValidArgs: addon.Names(),
	}
	var options addon.BuildOptions
	addBuildFlags(cmd, &options.Arch, &options.From, "the charts or manifest.yaml, and images/*.tar,")
	format := addOutputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var version string
		if len(args) > 1 {
			version = args[1]
		}
		if options.Ref, err = addon.ParseRef(args[0], version); err != nil {
			return err
		}
		options.Progress = imageProgressLines(cmd.ErrOrStderr())
		store, err := openImageStore()
		if err != nil {
			return err
		}
		built, err := addon.Build(cmd.Context(), store, options)
		if err != nil {
			return err
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), built)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s for %s is in the store: %s\n", options.Ref, built.Arch, built.Digest)
		return err
	}
	return cmd
}
