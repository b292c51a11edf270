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
	"slices"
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
	if existing, err := readRecord(filepath.Join(labsDir, name)); err == nil {
		if err := existing.checkKinds(name, hosts); err != nil {
			return Status{}, err
		}
	}
	rootFS, err := ensureRootFSOfEach(ctx, hosts, progress)
	if err != nil {
		return Status{}, err
	}
	l, err := openOrCreate(ctx, name)
	if err != nil {
		return Status{}, err
	}
	defer l.Close()
	// Another command may have added hosts since the first look.
	if err := l.record.checkKinds(name, hosts); err != nil {
		return Status{}, err
	}

	for i, host := range hosts {
		if index := l.hostIndex(host.IP); index < 0 {
			l.record.Hosts = append(l.record.Hosts, hostRecord{IP: host.IP, VM: host.VM, RootFS: rootFS[i], Account: accounts[i]})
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

func ensureRootFSOfEach(ctx context.Context, hosts []Host, progress io.Writer) ([]string, error) {
	if slices.ContainsFunc(hosts, func(h Host) bool { return h.VM }) {
		if err := checkVMTools(); err != nil {
			return nil, err
		}
	}
	paths := make([]string, len(hosts))
	for i, host := range hosts {
		ensure := ensureRootFS
		if host.VM {
			ensure = ensureVMImage
		}
		var err error
		if paths[i], err = ensure(ctx, progress); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// checkKinds refuses to turn a namespace host into a VM or back, which would lose its disk.
func (r record) checkKinds(name string, hosts []Host) error {
	for _, host := range hosts {
		if !slices.ContainsFunc(r.Hosts, func(known hostRecord) bool { return known.IP == host.IP && known.VM != host.VM }) {
			continue
		}
		kind, remedy := "a VM", "name it in --vm"
		if host.VM {
			kind, remedy = "a namespace host", "leave it out of --vm"
		}
		return fault.BadInput("%s is %s in lab %s and cannot change its kind: %s, or run 'slipway lab down -c %[3]s' first", host.IP, kind, name, remedy)
	}
	return nil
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
