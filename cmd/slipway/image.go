package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
)

func newImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Build cluster images and add-on bundles",
		// Without these, cobra answers a misspelt subcommand with help and exit 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newImageKubernetesCommand(), newImageAddonCommand())
	return cmd
}

func newImageKubernetesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubernetes vX.Y.Z",
		Short: "Build the kubernetes:vX.Y.Z image ahead of time",
		Long: "Build the kubernetes:vX.Y.Z image into the local store, from the upstream releases or from a directory of programs.\n" +
			"apply builds a missing image from upstream by itself.",
		Example: "  slipway image kubernetes v1.34.3 --arch amd64\n  slipway image kubernetes v1.34.3 --from ./programs",
		Args:    cobra.ExactArgs(1),
	}
	var options image.BuildOptions
	addBuildFlags(cmd, &options.Arch, &options.From, "the programs")
	// The flags have no defaults of their own: help would print them, and a mirror's URL may hold a password.
	for _, setting := range options.Sources.Settings() {
		cmd.Flags().StringVar(setting.Value, setting.Flag, "", fmt.Sprintf("mirror of %s (or $%s)", setting.Upstream, setting.Variable))
	}
	format := addOutputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Version = strings.TrimPrefix(args[0], "kubernetes:")
		options.Progress = imageProgressLines(cmd.ErrOrStderr())
		environment := image.SourcesFromEnv()
		for i, setting := range options.Sources.Settings() {
			*setting.Value = cmp.Or(*setting.Value, *environment.Settings()[i].Value)
		}
		store, err := openImageStore()
		if err != nil {
			return err
		}
		built, err := store.BuildKubernetes(cmd.Context(), options)
		if err != nil {
			return err
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), built)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s for %s is in the store: %s\n", built.Reference(), built.Arch, built.Digest)
		return err
	}
	return cmd
}

func addBuildFlags(cmd *cobra.Command, arch, from *string, inputs string) {
	cmd.Flags().StringVar(from, "from", "", "build with no network from "+inputs+" in `DIR`")
	cmd.Flags().StringVar(arch, "arch", runtime.GOARCH, "architecture of the hosts: amd64 or arm64")
	_ = cmd.MarkFlagDirname("from")
	_ = cmd.RegisterFlagCompletionFunc("arch", cobra.FixedCompletions([]string{"amd64", "arm64"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("from") && *from == "" {
			return fault.BadInput("--from needs a directory")
		}
		return nil
	}
}

func openImageStore() (*image.Store, error) {
	home, err := state.OpenHome("")
	if err != nil {
		return nil, err
	}
	return image.OpenStore(home.ImageDir())
}

// imageProgressLines prints a line for each finished download and layer, and one every few seconds for a slow one.
func imageProgressLines(w io.Writer) func(name string, done, total int64) {
	const interval = 5 * time.Second
	lastLine := map[string]time.Time{}
	return func(name string, done, total int64) {
		last, started := lastLine[name]
		switch {
		case done == total:
			fmt.Fprintf(w, "%s: done, %s\n", name, humanize.IBytes(uint64(done)))
		case started && time.Since(last) < interval:
			return
		case started:
			fmt.Fprintf(w, "%s: %s so far\n", name, humanize.IBytes(uint64(done)))
		}
		lastLine[name] = time.Now()
	}
}
