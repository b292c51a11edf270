package hostprep

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

//go:embed install.sh
var installScript string

const (
	reloadScript = `mark=$1; shift; for unit; do ! systemctl -q is-active "$unit" || systemctl reload-or-restart "$unit" || exit; done; rm -f "$mark"`
	startScript  = `systemctl reset-failed "$@" 2>/dev/null; systemctl enable --now "$@" && systemctl is-active "$@" || ` +
		`{ journalctl --no-pager --output=cat --lines=10 --unit "$1"; exit 1; }`
)

func (p preparation) change(ctx context.Context, args ...string) error {
	return p.node.Host.Conn.Run(ctx, ssh.Command{Args: lock.Working(args...)})
}

// install runs in a session of its own, which the signal that ends a cancelled command does not reach.
// The result is what counts: zypper, for one, fails over a broken source even when it has done its work.
func (p preparation) install(ctx context.Context, manager string, packages []string) error {
	command := script(installScript, append([]string{manager}, packages...)...)
	command.Args = append([]string{"setsid", "--wait"}, lock.Working(command.Args...)...)
	failure := p.node.Host.Conn.Run(ctx, command)
	found, err := look(ctx, p.node.Host.Conn, p.needs)
	if err != nil {
		return cmp.Or(failure, err)
	}
	if left := found.packages(p.needs); len(left) > 0 {
		return fmt.Errorf("%s needs packages that could not be installed; run `%s install %s` on the host, then try again: %w",
			p.needs.Name, manager, strings.Join(left, " "), cmp.Or(failure, errors.New("their programs are still missing")))
	}
	return nil
}

func (p preparation) write(ctx context.Context, files []File) error {
	var contents []protocol.File
	reload := []string{p.needs.unreadMark()}
	for _, file := range files {
		contents = append(contents, protocol.File{Path: file.Path, Mode: 0o644, Content: []byte(file.Content), OnlyIfAbsent: file.OnlyIfAbsent})
		if file.Reader != "" {
			reload = append(reload, file.Reader)
		}
	}
	agent := remote.Agent{Conn: p.node.Host.Conn}
	if len(reload) == 1 {
		return agent.Write(ctx, contents...)
	}
	if err := p.change(ctx, "touch", p.needs.unreadMark()); err != nil {
		return err
	}
	if err := agent.Write(ctx, contents...); err != nil {
		return err
	}
	return p.change(ctx, ssh.Script(reloadScript, reload...)...)
}

func (p preparation) load(ctx context.Context, modules []string) error {
	return p.change(ctx, append([]string{"modprobe", "-a"}, modules...)...)
}

func (p preparation) start(ctx context.Context, units []string) error {
	for _, unit := range units {
		if err := p.change(ctx, ssh.Script(startScript, unit)...); err != nil {
			return err
		}
	}
	return nil
}
