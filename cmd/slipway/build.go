package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kubefile"
)

func newBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build -t IMAGE [CONTEXT]",
		Short: "Build a sealos image from a Kubefile",
		Long:  "Build a sealos image from a Kubefile, with the container images that the context's charts, manifests and images/shim lists name.",
		Args:  cobra.MaximumNArgs(1),
	}
	var build kubefile.Build
	open, format := addRegistryFlags(cmd), addEntryFlags(cmd)
	names := cmd.Flags().StringArrayP("tag", "t", nil, "name of the image")
	platforms := cmd.Flags().StringSlice("platform", []string{defaultPlatform().String()}, "the hosts' platforms")
	cmd.Flags().StringVarP(&build.File, "file", "f", "", "the Kubefile (default: Sealfile, Kubefile, Dockerfile or Containerfile in the context)")
	cmd.Flags().StringArrayVar(&build.Args, "build-arg", nil, "KEY=value for an ARG")
	cmd.Flags().StringArrayVar(&build.Env, "env", nil, "one more variable of the image, as KEY=value")
	cmd.Flags().StringArrayVar(&build.Labels, "label", nil, "one more label, as KEY=value")
	cmd.Flags().BoolVar(&build.Embed, "save-image", true, "embed the container images")
	cmd.Flags().Bool("no-cache", false, "accepted for sealos's sake; a build has no cache")
	cmd.Flags().Int("max-pull-procs", 1, "accepted for sealos's sake; images are embedded one at a time")
	_ = cmd.MarkFlagRequired("tag")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		build.Context, build.Name, build.Progress = append(args, ".")[0], (*names)[0], imageProgressLines(cmd.ErrOrStderr())
		if build.File, err = findKubefile(build.Context, build.File); err != nil {
			return err
		}
		if build.Store, build.Registries, err = open(); err != nil {
			return err
		}
		var built []image.Entry
		for _, name := range *platforms {
			if err := (*platform)(&build.Arch).Set(name); err != nil {
				return fault.BadInput("--platform: %w", err)
			}
			entry, err := build.Run(cmd.Context())
			if err != nil {
				return err
			}
			built = append(built, *entry)
		}
		if err := forEach((*names)[1:], func(name string) error { return build.Store.Tag(build.Name, name) }); err != nil {
			return err
		}
		return printEntries(cmd, *format, built)
	}
	return cmd
}

func findKubefile(context, given string) (string, error) {
	candidates := []string{given, filepath.Join(context, given)}
	if given == "" {
		candidates = wordsFor([]string{"Sealfile", "Kubefile", "Dockerfile", "Containerfile"}, func(name string) string { return filepath.Join(context, name) })
	}
	for _, candidate := range candidates {
		if _, err := os.Stat(candidate); err == nil {
			return candidate, nil
		}
	}
	return "", fault.BadInput("found none of %q", candidates)
}
