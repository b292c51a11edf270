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

// changeFlags are those of every verb that changes a cluster.
type changeFlags struct {
	cmd     *cobra.Command
	format  *outputFormat
	options func() processor.Options
	yes     bool
}

// result is the last line of a change's JSON output.
type result struct {
	Time     time.Time `json:"time"`
	Type     string    `json:"type"`
	ExitCode int       `json:"exitCode"`
	Message  string    `json:"message,omitempty"`
}

func addChangeFlags(cmd *cobra.Command) *changeFlags {
	flags := &changeFlags{cmd: cmd, format: addOutputFlag(cmd), options: addConnectionFlags(cmd)}
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "confirm removals; never overrides a refusal")
	return flags
}

func (f *changeFlags) addForceFlag() {
	f.cmd.Flags().BoolVar(&f.yes, "force", false, "the same as --yes")
}

// run shows the progress of a change, and asks its question.
func (f *changeFlags) run(change func(context.Context, processor.Options) (*processor.Plan, error)) error {
	ctx, start := f.cmd.Context(), time.Now()
	progress := f.progress()
	options := f.options()
	options.Events = progress.Show
	options.Confirm = func(plan *processor.Plan) bool { return f.yes || f.ask(ctx, plan) }
	plan, err := change(ctx, options)
	progress.Close()
	switch {
	case *f.format == formatJSON:
		last := result{Time: time.Now(), Type: "result", ExitCode: fault.ExitCode(err)}
		if err != nil {
			last.Message = err.Error()
		}
		_ = printJSONLine(f.cmd.OutOrStdout(), last)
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
