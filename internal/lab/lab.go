//go:build linux

package lab

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// Labs belong to the machine, like the processes and cgroups they record, and not to a home directory.
const labsDir = "/var/lib/slipway-lab"

// Lab is an existing lab, locked until Close.
type Lab struct {
	name   string
	dir    string
	lock   *os.File
	record record
}

// Open locks the lab called name, waiting for any other command on it to finish.
func Open(ctx context.Context, name string) (*Lab, error) {
	l, err := lockLab(ctx, name)
	if err == nil {
		if l.record, err = readRecord(l.dir); err == nil {
			return l, nil
		}
		l.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.BadInput("there is no lab named %q: see 'slipway lab list'", name)
	}
	return nil, err
}

func lockLab(ctx context.Context, name string) (*Lab, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	dir := filepath.Join(labsDir, name)
	lock, err := lockDir(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &Lab{name: name, dir: dir, lock: lock}, nil
}

// Close lets other commands use the lab.
func (l *Lab) Close() { _ = l.lock.Close() }

// Site is a name that no other lab has, not even an earlier one for the same cluster.
func (l *Lab) Site() string { return "lab-" + l.name + "-" + l.record.ID }

func (l *Lab) save() error { return l.record.write(l.dir) }

func (l *Lab) hostIndex(ip netip.Addr) int {
	return slices.IndexFunc(l.record.Hosts, func(h hostRecord) bool { return h.IP == ip })
}

func (l *Lab) host(ip netip.Addr) (host, error) {
	index := l.hostIndex(ip)
	if index < 0 {
		return host{}, fault.BadInput("lab %s has no host %s: see 'slipway lab list'", l.name, ip)
	}
	return l.hostAt(index), nil
}

func (l *Lab) status() Status {
	status := Status{Name: l.name, Hosts: []HostStatus{}}
	for index := range l.record.Hosts {
		h := l.hostAt(index)
		status.Hosts = append(status.Hosts,
			HostStatus{IP: h.IP, Name: h.name, User: h.Account.User, Port: h.Account.Port, VM: h.VM, Running: h.running()})
	}
	return status
}

// List describes every lab on this machine. It waits for no lock.
func List() ([]Status, error) {
	entries, err := os.ReadDir(labsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	labs := []Status{}
	for _, entry := range entries {
		l := Lab{name: entry.Name(), dir: filepath.Join(labsDir, entry.Name())}
		if l.record, err = readRecord(l.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		labs = append(labs, l.status())
	}
	return labs, nil
}
