package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	formatText outputFormat = "text"
	formatJSON outputFormat = "json"
)

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	*f = outputFormat(strings.ToLower(strings.TrimSpace(value)))
	if *f != formatText && *f != formatJSON {
		return errors.New("use text or json")
	}
	return nil
}

func addOutputFlag(cmd *cobra.Command) *outputFormat {
	format := formatText
	cmd.Flags().VarP(&format, "output", "o", "output format: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(formatText), string(formatJSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeOutput replaces a file only once all is written, and keeps it private. No name means standard output.
func writeOutput(cmd *cobra.Command, name string, write func(io.Writer) error) error {
	if name == "" || name == "-" || name == os.Stdout.Name() {
		return write(cmd.OutOrStdout())
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return fault.BadInput("%s is not a regular file", name)
	}
	file, err := renameio.NewPendingFile(name, renameio.WithPermissions(0o600))
	if err != nil {
		return fault.BadInput("%w", err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
