// Package fault sorts errors into the classes that the exit codes name.
package fault

import (
	"errors"
	"fmt"
)

// Both classes promise that nothing was changed. Any other error is a failure part-way.
var (
	ErrBadInput = errors.New("bad input")
	ErrRefused  = errors.New("refused")
)

type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// BadInput formats an error that matches ErrBadInput.
func BadInput(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrBadInput}
}

// Refused formats an error that matches ErrRefused.
func Refused(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrRefused}
}

// ExitCode gives the process exit status for err.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrBadInput):
		return 2
	case errors.Is(err, ErrRefused):
		return 3
	default:
		return 1
	}
}

// PartWay takes its class from an error that came after something had been changed.
func PartWay(err error) error {
	if errors.Is(err, ErrBadInput) || errors.Is(err, ErrRefused) {
		return errors.New(err.Error())
	}
	return err
}
