package processor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// planImages adds the sealos images to a plan for the hosts. A Config or template that cannot work is found here.
func (s *session) planImages(ctx context.Context, w *work) error {
	if len(s.images) == 0 || len(w.plan.Refusals) > 0 || (w.partial && w.founders == nil) {
		return nil
	}
	s.checkPushedImages(w)
	if s.only == nil && !w.partial {
		if err := s.planApplications(ctx, w); err != nil {
			return err
		}
		s.warnOfHostImages(ctx, w.plan)
	}
	setup, joining := s.plannedSetup(), setOf(addressesOf(w.joiners()))
	var changes []Change
	for _, host := range slices.Concat(s.connected(w.masters), w.workers) {
		if joining[host.IP] || !s.inScope(host.IP) || host.Stage() != protocol.Joined {
			continue
		}
		if lacking := setup.Lacking(host); len(lacking) > 0 {
			w.lackImages = append(w.lackImages, host)
			changes = append(changes, Change{Action: ActionRunImage, Host: host.IP.String(), Role: host.Role, Detail: strings.Join(lacking, ", ")})
		}
	}
	for _, application := range w.applications {
		changes = append(changes, Change{Action: ActionRunImage, Host: application.On.String(), Role: clusterfile.Master, Detail: application.reason})
	}
	w.plan.Changes = append(w.plan.Changes, changes...)
	return s.checkHostImages(ctx, w)
}

// checkHostImages renders the images once for each kind of host that is about to get them.
func (s *session) checkHostImages(ctx context.Context, w *work) error {
	setup, checked := s.plannedSetup(), map[string]bool{}
	for _, host := range slices.Concat(w.joiners(), w.lackImages) {
		kind := fmt.Sprintf("%s %q %q", host.Facts.Arch, host.Roles(), host.Env)
		if checked[kind] {
			continue
		}
		checked[kind] = true
		for _, pinned := range setup.HostImages(host) {
			if _, err := setup.Edit(ctx, host, pinned); err != nil {
				return fault.BadInput("for %s: %w", host.IP, err)
			}
		}
		if s.registry == nil || !slices.Contains(w.joiners(), host) {
			continue
		}
		registry, err := registryOf(ctx, setup, host)
		if err != nil {
			return err
		}
		if registry == nil || *registry != *s.registry {
			w.plan.refuse(checker.Finding{
				Host: host.IP, Check: "fixed-setting", Problem: fmt.Sprintf("would not look for the cluster's registry at %s:%d", s.registry.Name, s.registry.Port),
				Remedy: "give registryDomain and registryPort the values that the other hosts have",
			})
		}
	}
	return nil
}

// warnOfHostImages names the changes to the Clusterfile that leave the present hosts as they are.
func (s *session) warnOfHostImages(ctx context.Context, plan *Plan) {
	if s.record == nil {
		return
	}
	for _, entry := range s.recorded.Images {
		pinned := s.images.Named(entry.Name)
		if pinned == nil || pinned.Type == sealos.Superseded {
			continue
		}
		before, now := pinned.RunWith(s.recorded.Env, s.recorded.Configs), pinned.RunWith(s.desired.Env, s.desired.Configs)
		if !slices.ContainsFunc(s.desired.Images, func(wanted clusterfile.Image) bool { return wanted.Name == entry.Name }) {
			plan.warn("%s is no longer listed; a sealos image has no uninstall, so what it did stays", entry.Name)
		} else if pinned.Type != sealos.Application && !before.SameInputs(now) {
			files, _ := s.readFiles(ctx, *pinned) // without them the warning is only less exact
			if causes := pinned.Affected(files, before, now); len(causes) > 0 && pinned.Adopted {
				plan.warn("%s is kept as sealos left it, so the change of %s does not reach the files that sealos rendered", entry.Name, strings.Join(causes, ", "))
			} else if len(causes) > 0 {
				plan.warn("in %s, the change of %s applies only to hosts that join from now on", entry.Name, strings.Join(causes, ", "))
			}
		}
	}
}

// checkPushedImages guards what users have pushed to a master's own registry, which no other master gets.
func (s *session) checkPushedImages(w *work) {
	staying := slices.DeleteFunc(s.connected(w.masters), func(master *checker.Host) bool { return slices.Contains(w.joiners(), master) })
	for _, leaving := range w.departures() {
		if leaving.Facts == nil || leaving.notCleaned != "" || s.AllowDataLoss || leaving.Stage() == protocol.Leaving {
			continue
		}
		only := slices.DeleteFunc(slices.Clone(leaving.Facts.Pushed), func(name string) bool {
			return slices.ContainsFunc(staying, func(master *checker.Host) bool {
				return master != leaving.Host && slices.Contains(master.Facts.Pushed, name)
			})
		})
		if len(only) > 0 {
			w.plan.refuse(checker.Finding{
				Host: leaving.IP, Check: "data-loss", Problem: "its registry has the only copy of " + strings.Join(only, ", "),
				Remedy: "push them to the masters that stay, or give them up with --allow-data-loss",
			})
		}
	}
	for _, master := range staying {
		if len(master.Facts.Pushed) > 0 && len(withRole(w.joiners(), clusterfile.Master)) > 0 {
			w.plan.warn("workers may turn to a new master's registry, which lacks what was pushed to %s: %s", master.IP, strings.Join(master.Facts.Pushed, ", "))
		}
	}
}
