package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
)

// onStore makes a verb that needs only the image store.
func onStore(cmd *cobra.Command, run func(*image.Store, []string) error) *cobra.Command {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		store, err := openImageStore()
		if err != nil {
			return err
		}
		return run(store, args)
	}
	return cmd
}

// addEntryFlags adds those of a verb that ends with printEntries.
func addEntryFlags(cmd *cobra.Command) *outputFormat {
	cmd.Flags().BoolP("quiet", "q", false, "print only the images' names")
	return addOutputFlag(cmd)
}

func printEntries(cmd *cobra.Command, format outputFormat, entries []image.Entry) error {
	if format == formatJSON {
		return printJSON(cmd.OutOrStdout(), entries)
	}
	if quiet, _ := cmd.Flags().GetBool("quiet"); quiet {
		_, err := io.WriteString(cmd.OutOrStdout(), strings.Join(slices.Compact(wordsFor(entries, func(entry image.Entry) string { return entry.Name + "\n" })), ""))
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "IMAGE\tARCH\tDIGEST\tSIZE")
	for _, entry := range entries {
		fmt.Fprintf(table, "%s\t%s\t%.12s\t%s\n", entry.Name, entry.Arch, strings.TrimPrefix(entry.Digest, "sha256:"), humanize.IBytes(uint64(entry.Size)))
	}
	return table.Flush()
}

func newImagesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "images", Short: "List the images in the store", Args: cobra.NoArgs}
	format := addEntryFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "the same as -o json")
	return onStore(cmd, func(store *image.Store, _ []string) error {
		entries, err := store.List()
		if err != nil {
			return err
		}
		if *asJSON {
			*format = formatJSON
		}
		return printEntries(cmd, *format, entries)
	})
}

func newTagCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tag IMAGE NAME...", Short: "Give a stored image more names", Args: cobra.MinimumNArgs(2)}
	return onStore(cmd, func(store *image.Store, names []string) error {
		return forEach(names[1:], func(name string) error { return store.Tag(names[0], name) })
	})
}

func newRmiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rmi IMAGE...", Short: "Remove images from the store; no cluster is changed", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().BoolP("force", "f", false, "accepted for sealos's sake; nothing holds an image")
	return onStore(cmd, func(store *image.Store, names []string) error {
		// A misspelt name removes nothing.
		if err := forEach(names, store.Has); err != nil {
			return err
		}
		return forEach(slices.Compact(slices.Sorted(slices.Values(names))), store.Remove)
	})
}

func forEach(names []string, do func(string) error) error {
	for _, name := range names {
		if err := do(name); err != nil {
			return err
		}
	}
	return nil
}

func newLoadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "load -i FILE", Short: "Store the images of an OCI or Docker archive", Args: cobra.NoArgs}
	input, format := cmd.Flags().StringP("input", "i", os.Stdin.Name(), "the archive"), addEntryFlags(cmd)
	return onStore(cmd, func(store *image.Store, _ []string) error {
		if *input == os.Stdin.Name() && isTerminal(os.Stdin) {
			return fault.BadInput("name the archive with -i")
		}
		loaded, err := store.Load(cmd.Context(), *input, imageProgressLines(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		return printEntries(cmd, *format, loaded)
	})
}

func newSaveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "save -o FILE IMAGE...", Short: "Write stored images to an archive", Args: cobra.MinimumNArgs(1)}
	output := cmd.Flags().StringP("output", "o", "", "write to this `file` instead of standard output")
	format := cmd.Flags().String("format", "oci-archive", "oci-archive or docker-archive")
	cmd.Flags().BoolP("multi-image-archive", "m", false, "accepted for sealos's sake; either format takes several images")
	return onStore(cmd, func(store *image.Store, names []string) error {
		save := map[string]func(io.Writer, []string) error{"oci-archive": store.SaveOCI, "docker-archive": store.SaveDocker}[strings.ToLower(*format)]
		switch {
		case save == nil:
			return fault.BadInput("--format takes oci-archive or docker-archive")
		case *output == "" && isTerminal(os.Stdout):
			return fault.BadInput("name the archive with -o")
		}
		return writeOutput(cmd, *output, func(w io.Writer) error { return save(w, names) })
	})
}

// inspection is what inspect prints for each architecture.
type inspection struct {
	image.Entry
	Config v1.Config `json:"config"`
}

func newInspectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inspect IMAGE", Short: "Print a stored image's labels, variables and commands as JSON", Args: cobra.ExactArgs(1)}
	return onStore(cmd, func(store *image.Store, names []string) error {
		variants, err := store.Variants(names[0])
		if err != nil {
			return err
		}
		var all []inspection
		for _, arch := range slices.Sorted(maps.Keys(variants)) {
			entry, err := store.Describe(names[0], arch)
			if err != nil {
				return err
			}
			config, err := variants[arch].ConfigFile()
			if err != nil {
				return err
			}
			all = append(all, inspection{*entry, config.Config})
		}
		return printJSON(cmd.OutOrStdout(), all)
	})
}
