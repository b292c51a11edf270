//go:build linux

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const parallelBoots = 8

// Up creates the lab if need be, and returns when each of hosts runs and its sshd answers.
// Hosts that the lab already has keep their disks; those not among hosts are left as they are.
func Up(ctx context.Context, name string, hosts []Host, progress io.Writer) (Status, error) {
	if err := errors.Join(checkName(name), checkHosts(hosts)); err != nil {
		return Status{}, err
	}
	accounts := make([]account, len(hosts))
	for i, host := range hosts {
		var err error
		if accounts[i], err = newAccount(host.Login); err != nil {
			return Status{}, fault.BadInput("%s: %w", host.IP, err)
		}
	}
	rootFS, err := ensureRootFS(ctx, progress)
	if err != nil {
		return Status{}, err
	}
	l, err := openOrCreate(ctx, name)
	if err != nil {
		return Status{}, err
	}
	defer l.Close()

	for i, host := range hosts {
		if index := l.hostIndex(host.IP); index < 0 {
			l.record.Hosts = append(l.record.Hosts, hostRecord{IP: host.IP, RootFS: rootFS, Account: accounts[i]})
		} else if known := &l.record.Hosts[index]; !known.Account.sameAs(accounts[i], host.Login.Password) {
			known.Account = accounts[i]
		}
	}
	if len(l.record.Hosts) > maxHosts {
		return Status{}, fault.BadInput("a lab holds at most %d hosts, and this would make %d", maxHosts, len(l.record.Hosts))
	}
	if err := l.save(); err != nil {
		return Status{}, err
	}
	if err := l.ensureFoundation(ctx); err != nil {
		return Status{}, err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBoots)
	for _, host := range hosts {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := l.hostAt(l.hostIndex(host.IP)).start(ctx); err != nil {
				return fmt.Errorf("%s: %w", host.IP, err)
			}
			return nil
		})
	}
	err = group.Wait()
	return l.status(), err
}

func openOrCreate(ctx context.Context, name string) (*Lab, error) {
	for {
		if err := os.MkdirAll(filepath.Join(labsDir, name), 0o700); err != nil {
			return nil, err
		}
		l, err := lockLab(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // It was taken down while we waited.
		}
		if err != nil {
			return nil, err
		}
		l.record, err = readRecord(l.dir)
		if errors.Is(err, fs.ErrNotExist) {
			l.record = record{Version: recordVersion, ID: strings.ToLower(rand.Text()[:10])}
			// An interrupted Down may have left parts of disks.
			err = l.removeContents()
		}
		if err != nil {
			l.Close()
			return nil, err
		}
		return l, nil
	}
}

// ensureFoundation makes what hosts stand on, and what a restart of this machine takes away.
func (l *Lab) ensureFoundation(ctx context.Context) error {
	if err := l.ensureCgroup(ctx); err != nil {
		return err
	}
	return networkOf(l.dir).ensure()
}
