package processor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// involved are the hosts that may have something of ours on them while the work goes on.
// One that gives up being a master stays listed as one, so that a later run looks for it.
func (s *session) involved(w *work) []clusterfile.Host {
	leavingAs := map[netip.Addr]clusterfile.Role{}
	for _, leaving := range w.departures() {
		leavingAs[leaving.IP] = leaving.role
	}
	hosts, recordedAs := slices.Clone(s.desired.Hosts), rolesIn(s.recorded)
	for _, seat := range s.seats() {
		_, leaves := leavingAs[seat.IP]
		if seat.wanted == nil && (leaves || (w.partial && recordedAs[seat.IP] != "")) {
			hosts = append(hosts, seat.Host.Host)
		}
	}
	for i, host := range hosts {
		if leavingAs[host.IP] == clusterfile.Master || (w.partial && recordedAs[host.IP] == clusterfile.Master) {
			hosts[i].Role = clusterfile.Master
		}
	}
	return hosts
}

// listHosts sets the record's hosts, and remembers them with their secrets in the home.
func (s *session) listHosts(hosts []clusterfile.Host) error {
	cluster := *s.desired
	cluster.Hosts = hosts
	s.dropped.addTo(&cluster)
	described := documentsOf(&cluster).addons()
	s.record.PendingAddons = slices.DeleteFunc(s.record.PendingAddons, func(name string) bool { return !slices.Contains(described, addon.Name(name)) })
	text, err := cluster.WithoutSecrets().Marshal()
	if err != nil {
		return err
	}
	s.record.Clusterfile = string(text)
	return s.home.Remember(s.record.ID, &cluster)
}

// listIntent is listHosts before the work, when the add-ons' new documents have yet to be fulfilled.
func (s *session) listIntent(hosts []clusterfile.Host) error {
	for _, part := range s.parts() {
		if part.changed {
			s.setPending(part.addon, true)
		}
	}
	return s.listHosts(hosts)
}

func (s *session) recordFile() (protocol.File, error) {
	content, err := json.Marshal(s.record)
	return protocol.File{Path: state.RecordPath, Mode: 0o600, Content: append(content, '\n')}, err
}

// storeRecord writes the next generation of the record to these masters.
func (s *session) storeRecord(ctx context.Context, masters []*checker.Host) error {
	s.record.Generation++
	file, err := s.recordFile()
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, master := range masters {
		group.Go(func() error {
			if err := (remote.Agent{Conn: master.Conn}).Write(ctx, file); err != nil {
				return fmt.Errorf("storing the cluster's record on %s: %w", master.IP, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// holders are the masters that can be given a new record now.
func (s *session) holders() []*checker.Host {
	return slices.DeleteFunc(s.masters(), func(master *checker.Host) bool {
		return master.Facts.Record.Agent == "" || master.Stage() == protocol.Leaving
	})
}
