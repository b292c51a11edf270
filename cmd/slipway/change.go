package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/render"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

// planCall makes a plan, and may carry it out.
type planCall func(context.Context, processor.Options) (*processor.Plan, error)

// changeFlags are those of every verb that plans a change.
type changeFlags struct {
	cmd                             *cobra.Command
	format                          *outputFormat
	options                         func() processor.Options
	yes, ignoreBudgets, replaceAll  bool
	allowDataLoss, manifests, adopt bool
}

// result is the last line of a change's JSON output.
type result struct {
	Time     time.Time `json:"time"`
	Type     string    `json:"type"`
	ExitCode int       `json:"exitCode"`
	Message  string    `json:"message,omitempty"`
}

func addPlanFlags(cmd *cobra.Command) *changeFlags {
	return &changeFlags{cmd: cmd, format: addOutputFlag(cmd), options: addConnectionFlags(cmd)}
}

func addChangeFlags(cmd *cobra.Command) *changeFlags {
	flags := addPlanFlags(cmd)
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "confirm removals; never overrides a refusal")
	return flags
}

func (f *changeFlags) addForceFlag() {
	f.cmd.Flags().BoolVar(&f.yes, "force", false, "the same as --yes")
}

func (f *changeFlags) addRemovalFlags() {
	f.cmd.Flags().BoolVar(&f.ignoreBudgets, "ignore-disruption-budgets", false, "let a drain delete pods that a disruption budget protects")
	f.cmd.Flags().BoolVar(&f.allowDataLoss, "allow-data-loss", false, "let a host go with the last copy of a volume, and remove storage and databases that the file has dropped")
}

func (f *changeFlags) addFileFlags() *fileFlags {
	f.addRemovalFlags()
	f.cmd.Flags().BoolVar(&f.replaceAll, "replace-all-hosts", false, "let a file that lists none of a cluster's hosts replace them all")
	f.cmd.Flags().BoolVar(&f.manifests, "manifests", false, "show the YAML of each storage change in the plan")
	f.cmd.Flags().BoolVar(&f.adopt, "adopt", false, "take over a cluster that sealos built")
	return addFileFlags(f.cmd)
}

func (f *changeFlags) optionsWith(events func(processor.Event)) processor.Options {
	options := f.options()
	options.IgnoreDisruptionBudgets, options.ReplaceAllHosts, options.Events = f.ignoreBudgets, f.replaceAll, events
	options.AllowDataLoss, options.Manifests, options.Adopt = f.allowDataLoss, f.manifests, f.adopt
	return options
}

// show prints a plan, and fails if it holds a refusal.
func (f *changeFlags) show(preview planCall) error {
	plan, err := preview(f.cmd.Context(), f.optionsWith(render.Notes(f.cmd.ErrOrStderr())))
	if err != nil {
		return err
	}
	if *f.format == formatText {
		render.Plan(f.cmd.OutOrStdout(), plan)
	} else if err := printJSON(f.cmd.OutOrStdout(), plan); err != nil {
		return err
	}
	return plan.Err()
}

// run shows the progress of a change, and asks its question.
func (f *changeFlags) run(change planCall) error {
	ctx, start := f.cmd.Context(), time.Now()
	progress := f.progress()
	options := f.optionsWith(progress.Show)
	options.Confirm = func(plan *processor.Plan) bool { return f.yes || f.ask(ctx, plan) }
	plan, err := change(ctx, options)
	progress.Close()
	switch {
	case *f.format == formatJSON:
		last := result{Time: time.Now(), Type: "result", ExitCode: fault.ExitCode(err)}
		if err != nil {
			last.Message = err.Error()
		}
		render.JSONLine(f.cmd.OutOrStdout(), last)
	case err == nil:
		fmt.Fprintf(f.cmd.OutOrStdout(), "Cluster %s: %s done and verified in %.1fs.\n", plan.Cluster, f.cmd.Name(), time.Since(start).Seconds())
	}
	return err
}

func (f *changeFlags) progress() render.Progress {
	switch {
	case *f.format == formatJSON:
		return render.JSON{Out: f.cmd.OutOrStdout()}
	case isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb":
		return render.NewTerminal(os.Stderr)
	default:
		return render.NewLines(f.cmd.ErrOrStderr())
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// ask wants the cluster's name before it is destroyed, as a yes is too easily given to the wrong one.
func (f *changeFlags) ask(ctx context.Context, plan *processor.Plan) bool {
	if !isTerminal(os.Stdin) {
		return false
	}
	if *f.format == formatJSON {
		render.Plan(os.Stderr, plan)
	}
	question, accepted := "Go ahead? [y/N] ", []string{"y", "yes"}
	if slices.ContainsFunc(plan.Changes, func(change processor.Change) bool { return change.Action == processor.ActionReset }) {
		question, accepted = "This destroys the cluster and all that runs on it. Type its name to go ahead: ", []string{plan.Cluster}
	}
	fmt.Fprint(os.Stderr, question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return slices.ContainsFunc(accepted, func(word string) bool { return strings.EqualFold(word, line) })
	case <-ctx.Done():
		return false
	}
}
