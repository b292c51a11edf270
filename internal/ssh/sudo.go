package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	gossh "golang.org/x/crypto/ssh"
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
	// sudo would take each further line for another attempt.
	if password, _, _ := strings.Cut(login.password, "\n"); password != "" {
		ways = append(ways, elevation{prefix: sudoWithPassword, input: password + "\n"})
	}
	var refusal string
	for _, way := range ways {
		output, err := c.tryElevation(ctx, way)
		if err == nil {
			c.elevation = way
			return nil
		}
		if _, exited := errors.AsType[*gossh.ExitError](err); !exited {
			return fmt.Errorf("trying sudo as %s: %w", login.user, err)
		}
		refusal = cmp.Or(strings.Join(strings.Fields(output), " "), err.Error())
	}
	return fmt.Errorf("%w as %s: %s", ErrNotRoot, login.user, refusal)
}

// tryElevation sends nothing after the password, so a wrong one costs a single attempt.
func (c *Client) tryElevation(ctx context.Context, way elevation) (string, error) {
	ctx, cancel := c.commandLimit.Context(ctx)
	defer cancel()
	var output tail
	err := c.session(ctx, way.prefix+"sh -c true", strings.NewReader(way.input), io.Discard, &output)
	return output.String(), err
}
