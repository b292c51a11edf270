package main

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/render"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/templates"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

// outlineFlags describe a cluster without a Clusterfile.
type outlineFlags struct {
	name           *string
	masters, nodes addressList
	command        []string
	inputs         clusterfile.Inputs
}

// optionalAddresses is for a script's --nodes "$NODES".
type optionalAddresses struct{ *addressList }

func (l optionalAddresses) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	return l.addressList.Set(value)
}

func addOutlineFlags(cmd *cobra.Command) *outlineFlags {
	flags := &outlineFlags{name: addClusterFlag(cmd)}
	addHostFlags(cmd, &flags.masters, optionalAddresses{&flags.nodes})
	cmd.Flags().StringArrayVar(&flags.command, "cmd", nil, "replace the CMD of the first image")
	addInputFlags(cmd, &flags.inputs)
	return flags
}

func (f *outlineFlags) cluster(images []string, login clusterfile.SSH, exists bool) (*clusterfile.Cluster, error) {
	return f.inputs.FromOutline(clusterfile.Outline{
		Name: *f.name, Images: images, Command: f.command, SSH: login, Exists: exists,
		Masters: []netip.AddrPort(f.masters), Nodes: []netip.AddrPort(f.nodes),
	})
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run IMAGE...",
		Short: "Create a cluster from images, or run more images on one",
		Long: "Create a cluster from images, or run more images on one. An image may be an archive's path.\n" +
			"With no addresses, a new cluster is this machine alone.",
		Example: "  slipway run labring/kubernetes:v1.30.3 labring/helm:v3.14.1 labring/cilium:v1.15.8 --masters 192.168.0.2 --nodes 192.168.0.3",
		Args:    cobra.MinimumNArgs(1),
	}
	outline, flags := addOutlineFlags(cmd), addChangeFlags(cmd)
	force := cmd.Flags().BoolP("force", "f", false, "run images again that have run before")
	cmd.Flags().StringP("transport", "t", "", "accepted for sealos's sake; an archive says what it is")
	cmd.Flags().Bool("single", false, "accepted for sealos's sake")
	cmd.RunE = func(_ *cobra.Command, images []string) error {
		return flags.run(func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
			images, err := loadArchives(cmd, images)
			if err != nil {
				return nil, err
			}
			home, err := state.OpenHome("")
			if err != nil {
				return nil, err
			}
			cluster, err := outline.cluster(images, options.Login, slices.Contains(home.ClusterNames(), strings.TrimSpace(*outline.name)))
			if err != nil {
				return nil, err
			}
			return processor.Run(ctx, cluster, *force, options)
		})
	}
	return cmd
}

// loadArchives stores the arguments that are archives, and gives the names of their images instead.
func loadArchives(cmd *cobra.Command, arguments []string) (names []string, err error) {
	for _, argument := range arguments {
		if !slices.Contains([]string{".tar", ".gz", ".tgz"}, strings.ToLower(filepath.Ext(argument))) {
			names = append(names, argument)
			continue
		}
		store, err := openImageStore()
		if err != nil {
			return nil, err
		}
		loaded, err := store.Load(cmd.Context(), argument, imageProgressLines(cmd.ErrOrStderr()))
		if err != nil {
			return nil, err
		}
		for _, entry := range loaded {
			names = append(names, strings.TrimPrefix(entry.Name, "docker.io/"))
		}
	}
	return slices.Compact(names), nil
}

func newGenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "gen IMAGE...", Short: "Write a Clusterfile for these images and hosts", Args: cobra.MinimumNArgs(1)}
	outline, options := addOutlineFlags(cmd), addConnectionFlags(cmd)
	output := cmd.Flags().StringP("output", "o", "", "write to this `file` instead of standard output")
	arch := addPlatformFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		options := options()
		options.Events = render.Notes(cmd.ErrOrStderr())
		cluster, err := outline.cluster(images, options.Login, false)
		if err != nil {
			return err
		}
		for _, warning := range cluster.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		if cluster, err = processor.Generate(cmd.Context(), cluster, string(*arch), options); err != nil {
			return err
		}
		text, err := cluster.MarshalForEditing()
		if err != nil {
			return err
		}
		return writeOutput(cmd, *output, func(w io.Writer) error {
			_, err := w.Write(templates.Escape(text))
			return err
		})
	}
	return cmd
}
