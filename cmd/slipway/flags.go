package main

import (
	"strings"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// fileFlags name a Clusterfile, and what its template is given.
type fileFlags struct {
	path   string
	values values.Options
	inputs clusterfile.Inputs
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	return addFileFlagsAs(cmd, "Clusterfile", "path of the Clusterfile")
}

func addFileFlagsAs(cmd *cobra.Command, fallback, usage string) *fileFlags {
	file := &fileFlags{}
	cmd.Flags().StringVarP(&file.path, "Clusterfile", "f", fallback, usage)
	cmd.Flags().StringSliceVar(&file.values.ValueFiles, "values", nil, "YAML files or URLs with the template's values")
	cmd.Flags().StringArrayVar(&file.values.Values, "set", nil, "template values as in Helm, such as a.b=1,c[0]=x")
	addInputFlags(cmd, &file.inputs)
	return file
}

func addInputFlags(cmd *cobra.Command, inputs *clusterfile.Inputs) {
	cmd.Flags().VarP((*envList)(&inputs.Env), "env", "e", "variables for sealos images, as KEY=value")
	cmd.Flags().StringSliceVar(&inputs.ConfigFiles, "config-file", nil, "files with more Config or kubeadm documents")
}

func (f *fileFlags) load() (cluster *clusterfile.Cluster, err error) {
	web := getter.Providers{{Schemes: []string{"http", "https"}, New: getter.NewHTTPGetter}}
	if f.inputs.Values, err = f.values.MergeValues(web); err != nil {
		if strings.Contains(err.Error(), "--set data") {
			// Helm's message quotes a part of the value, which may be a password.
			return nil, fault.BadInput(`--set takes a.b=value,c[0]=value; write a comma in a value as \,`)
		}
		return nil, fault.BadInput("the template's values: %w", err)
	}
	return f.inputs.Load(f.path)
}

func addClusterFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("cluster", "c", "default", "name of the cluster")
}
