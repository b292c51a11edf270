package main

import "github.com/spf13/cobra"

func addFileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("Clusterfile", "f", "Clusterfile", "path of the Clusterfile")
}

func addClusterFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("cluster", "c", "default", "name of the cluster")
}
