package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// elevation is how a session becomes root: words before the launcher, and input before the command.
type elevation struct {
	prefix string
	input  string
}

// With -k sudo ignores cached credentials, so it asks always or never, and no prompt needs matching.
const (
	sudoWithoutPassword = `sudo -k -n `
	sudoWithPassword    = `sudo -k -S -p '' `
)

func (c *Client) elevate(ctx context.Context, login *Login) error {
	if login.user == "root" {
		return nil
	}
	ways := []elevation{{prefix: sudoWithoutPassword}}
	if login.password != "" {
		ways = append(ways, elevation{prefix: sudoWithPassword, input: login.password + "\n"})
	}
	var err error
	for _, way := range ways {
		if err = c.tryElevation(ctx, way); err == nil {
			c.elevation = way
			return nil
		}
	}
	return fmt.Errorf("%w as %s: %w", ErrNotRoot, login.user, err)
}

// tryElevation sends nothing after the password, so a wrong one costs a single attempt.
func (c *Client) tryElevation(ctx context.Context, way elevation) error {
	ctx, cancel := c.commandLimit.Context(ctx)
	defer cancel()
	var output tail
	err := c.session(ctx, way.prefix+"sh -c true", strings.NewReader(way.input), io.Discard, &output)
	if text := output.String(); err != nil && text != "" {
		return errors.New(strings.Join(strings.Fields(text), " "))
	}
	return err
}
