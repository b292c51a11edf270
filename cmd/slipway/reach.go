package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/render"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

type reachFunc func(ctx context.Context, target processor.Target, filter processor.Filter, args []string, options processor.Options) error

// newReachCommand makes a verb that does something on some of a cluster's hosts.
func newReachCommand(cmd *cobra.Command, reach reachFunc) *cobra.Command {
	var ips addressList
	target, options, format := addTargetFlags(cmd), addConnectionFlags(cmd), addOutputFlag(cmd)
	cmd.Flags().Var(&ips, "ips", "only these hosts")
	roles := cmd.Flags().StringSliceP("roles", "r", nil, "only the hosts with one of these roles")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := target()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("roles") && len(*roles) == 0 {
			*roles = []string{""} // a selector is never ignored
		}
		options, notes := options(), render.Notes(cmd.ErrOrStderr())
		options.Events = func(event processor.Event) {
			switch {
			case *format == formatJSON:
				render.JSONLine(cmd.OutOrStdout(), event)
			case event.Type == processor.EventOutput:
				fmt.Fprintf(cmd.OutOrStdout(), "%s\t%s\n", event.Host, event.Message)
			default:
				notes(event)
			}
		}
		return reach(cmd.Context(), target, processor.Filter{IPs: ips.ips(), Roles: *roles}, args, options)
	}
	return cmd
}

func newExecCommand() *cobra.Command {
	return newReachCommand(&cobra.Command{
		Use: "exec COMMAND...", Short: "Run shell commands as root on a cluster's hosts; each argument is one command", Args: cobra.MinimumNArgs(1),
		Example: `  slipway exec -r master "crictl ps" uptime`,
	}, processor.Exec)
}

func newScpCommand() *cobra.Command {
	return newReachCommand(&cobra.Command{Use: "scp SOURCE DESTINATION", Short: "Copy a file or directory to a cluster's hosts", Args: cobra.ExactArgs(2)},
		func(ctx context.Context, target processor.Target, filter processor.Filter, args []string, options processor.Options) error {
			return processor.Copy(ctx, target, filter, args[0], args[1], options)
		})
}

func newCertCommand() *cobra.Command {
	var names []string
	cmd := newTargetedChange("cert --alt-names NAMES", "Add host names or addresses to the API servers' certificates",
		func(ctx context.Context, target processor.Target, options processor.Options) (*processor.Plan, error) {
			return processor.AddAltNames(ctx, target, names, options)
		}).cmd
	cmd.Flags().StringSliceVar(&names, "alt-names", nil, "the names and addresses to add")
	return cmd
}
