package processor

import (
	"bytes"
	"context"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// Filter picks some of a cluster's hosts. IPs win over Roles, and the zero value picks all.
type Filter struct {
	IPs   []netip.Addr
	Roles []string
}

func (f Filter) pick(s *session) (hosts []*checker.Host, err error) {
	members := s.recall(s.recorded.Hosts...)
	for _, ip := range f.IPs {
		if !slices.Contains(addressesOf(members), ip) {
			return nil, fault.BadInput("%s is not a member of cluster %s", ip, s.record.Name)
		}
	}
	for _, host := range members {
		hasRole := slices.ContainsFunc(f.Roles, func(role string) bool { return slices.Contains(host.Roles(), strings.ToLower(strings.TrimSpace(role))) })
		if slices.Contains(f.IPs, host.IP) || (len(f.IPs) == 0 && (hasRole || len(f.Roles) == 0)) {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) == 0 {
		return nil, fault.BadInput("no host of cluster %s has the role %s", s.record.Name, strings.Join(f.Roles, " or "))
	}
	return hosts, nil
}

// onHosts does something on each host that the filter picks, all at once, and reports every host that failed.
func onHosts(ctx context.Context, verb string, target Target, filter Filter, options Options, do func(context.Context, *session, *checker.Host) error) error {
	return inSession(ctx, verb, toRead, target, options, func(ctx context.Context, s *session) error {
		if err := s.requireRecord(ctx); err != nil {
			return err
		}
		hosts, err := filter.pick(s)
		if err != nil {
			return err
		}
		if err := s.contact(ctx, hosts, false); err != nil {
			return err
		}
		return pipeline{perHost(verb, hosts, func(ctx context.Context, t *task) error {
			if t.host.Err != nil {
				return t.host.Err
			}
			return do(ctx, s, t.host)
		})}.run(ctx, s.emit)
	})
}

// Exec runs shell commands as root, one after another on each host until one fails. Each line that they print is an EventOutput.
func Exec(ctx context.Context, target Target, filter Filter, commands []string, options Options) error {
	return onHosts(ctx, "exec", target, filter, options, func(ctx context.Context, s *session, host *checker.Host) error {
		lines := &lineWriter{line: func(text string) { s.emit(Event{Type: EventOutput, Host: host.IP.String(), Message: text}) }}
		for _, command := range commands {
			// A command may hold a secret, and arguments are logged.
			err := host.Conn.Run(ctx, ssh.Command{Args: []string{"bash", "-c", `cd && eval "$(cat)" 2>&1`}, Stdin: strings.NewReader(command), Stdout: lines})
			if lines.flush(); err != nil {
				return ssh.Cause(err)
			}
		}
		return nil
	})
}

type lineWriter struct {
	line    func(string)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if w.pending = append(w.pending, line...); bytes.HasSuffix(line, []byte("\n")) {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.pending) > 0 {
		w.line(strings.TrimSuffix(string(w.pending), "\n"))
	}
	w.pending = w.pending[:0]
}

// Copy makes destination, an absolute path on each host, a copy of a file or directory of this machine.
// A file goes into destination if that is a directory, or ends in a slash.
func Copy(ctx context.Context, target Target, filter Filter, source, destination string, options Options) error {
	info, err := os.Stat(source)
	if err != nil {
		return fault.BadInput("%w", err)
	}
	if !path.IsAbs(destination) {
		return fault.BadInput("the destination %q must be an absolute path", destination)
	}
	return onHosts(ctx, "scp", target, filter, options, func(ctx context.Context, _ *session, host *checker.Host) error {
		if info.IsDir() {
			return copyDirectory(ctx, host.Conn, source, destination)
		}
		if strings.HasSuffix(destination, "/") || host.Conn.Run(ctx, ssh.Command{Args: []string{"test", "-d", destination}}) == nil {
			return copyFile(ctx, host.Conn, source, path.Join(destination, filepath.Base(source)))
		}
		return copyFile(ctx, host.Conn, source, destination)
	})
}

func copyDirectory(ctx context.Context, conn *ssh.Client, source, destination string) error {
	return fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(source, name), path.Join(destination, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return conn.Run(ctx, ssh.Command{Args: []string{"mkdir", "-p", to}})
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(from)
			if err != nil {
				return err
			}
			return conn.Run(ctx, ssh.Command{Args: []string{"ln", "-sfT", "--", link, to}})
		case entry.Type().IsRegular():
			return copyFile(ctx, conn, from, to)
		default:
			return nil // a socket or a device cannot be copied
		}
	})
}

func copyFile(ctx context.Context, conn *ssh.Client, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return conn.Upload(ctx, to, info.Mode().Perm(), file)
}
