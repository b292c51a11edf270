package main

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check a Clusterfile and show what it describes",
		Long:  "Check a Clusterfile and show what it describes. No host is contacted, and the images need not exist yet.",
		Args:  cobra.NoArgs,
	}
	file, format := addFileFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := file.load()
		if err != nil {
			return err
		}
		result := newValidation(cluster)
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		for _, warning := range result.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		return result.print(cmd.OutOrStdout(), file.path)
	}
	return cmd
}

// validation is what validate prints. Its lists are never nil, so that JSON has [] and not null.
type validation struct {
	Name          string                `json:"name"`
	Masters       []string              `json:"masters"`
	Nodes         []string              `json:"nodes"`
	Images        []string              `json:"images"`
	Network       clusterfile.Network   `json:"network"`
	VIP           netip.Addr            `json:"vip"`
	APIPort       uint16                `json:"apiPort"`
	PodSubnet     string                `json:"podSubnet"`
	ServiceSubnet string                `json:"serviceSubnet"`
	Storage       *clusterfile.Provider `json:"storage"`
	Databases     []validatedDatabase   `json:"databases"`
	Warnings      []string              `json:"warnings"`
}

type validatedDatabase struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Instances int    `json:"instances"`
	Size      string `json:"size"`
}

func (d validatedDatabase) String() string {
	return fmt.Sprintf("%s/%s (%d x %s)", d.Namespace, d.Name, d.Instances, d.Size)
}

func newValidation(cluster *clusterfile.Cluster) validation {
	result := validation{
		Name:          cluster.Name,
		Masters:       wordsFor(cluster.HostsWithRole(clusterfile.Master), clusterfile.Host.Endpoint),
		Nodes:         wordsFor(cluster.HostsWithRole(clusterfile.Node), clusterfile.Host.Endpoint),
		Images:        wordsFor(cluster.Images, func(image clusterfile.Image) string { return image.Name }),
		Network:       cluster.Network,
		VIP:           cluster.VIP,
		APIPort:       cluster.APIPort,
		PodSubnet:     strings.Join(wordsFor(cluster.PodSubnets, netip.Prefix.String), ","),
		ServiceSubnet: strings.Join(wordsFor(cluster.ServiceSubnets, netip.Prefix.String), ","),
		Databases:     []validatedDatabase{},
		Warnings:      append([]string{}, cluster.Warnings...),
	}
	if cluster.Storage != nil {
		result.Storage = &cluster.Storage.Provider
	}
	for _, database := range cluster.Databases {
		result.Databases = append(result.Databases, validatedDatabase{database.Name, database.Namespace, database.Instances, database.Size.String()})
	}
	return result
}

func (v validation) print(w io.Writer, file string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s is valid.\n", file)
	for _, row := range [][2]string{
		{"Cluster", v.Name},
		{"Masters", strings.Join(v.Masters, ", ")},
		{"Nodes", cmp.Or(strings.Join(v.Nodes, ", "), "none")},
		{"Images", strings.Join(v.Images, ", ")},
		{"Network", string(v.Network)},
		{"API VIP", netip.AddrPortFrom(v.VIP, v.APIPort).String()},
		{"Pods", v.PodSubnet},
		{"Services", v.ServiceSubnet},
		{"Storage", string(*cmp.Or(v.Storage, new(clusterfile.Provider("none"))))},
		{"Databases", cmp.Or(strings.Join(wordsFor(v.Databases, validatedDatabase.String), ", "), "none")},
	} {
		fmt.Fprintf(table, "%s\t%s\n", row[0], row[1])
	}
	return table.Flush()
}

func wordsFor[T any](items []T, word func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}
