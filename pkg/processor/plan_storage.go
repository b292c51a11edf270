package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// storagePlanner adds to a plan what the providers answer. It only reads.
type storagePlanner struct {
	*session
	work *work
	site *storage.Site
	// changesHosts is set if there is work that a failed add-on must not hold up.
	changesHosts   bool
	bundlesChecked map[addon.Ref]bool
}

// planStorage follows the plan for the hosts, and what their drains would meet depends on it.
func (s *session) planStorage(ctx context.Context, w *work) error {
	readable := s.live != nil && s.live.APIErr == nil && s.live.EtcdErr == nil
	if w.partial || (w.founders == nil && !readable) {
		return nil
	}
	if err := s.keepDropped(ctx, w); err != nil {
		return err
	}
	site, err := s.plannedSite(ctx, w)
	if err != nil {
		return err
	}
	p := storagePlanner{s, w, site, len(w.plan.Changes) > 0, map[addon.Ref]bool{}}
	if len(site.Leaving()) > 0 {
		p.planEvacuation(ctx)
	}
	if s.AllowDataLoss {
		p.planRemovals(ctx)
	}
	p.planRestocking()
	for _, part := range s.parts() {
		if s.only != nil && s.pending(part.addon) {
			w.plan.warn("%s is left as it is, since it failed or was interrupted: `slipway apply` tries it again", part.Name())
			continue
		}
		w.parts = append(w.parts, part)
		p.planPart(ctx, part)
	}
	if s.storageChanged() && s.recorded != nil && s.recorded.Storage != nil && s.recorded.Storage.Provider != s.desired.Storage.Provider {
		w.plan.warn("%s storage stays installed with its volumes, but Slipway will no longer keep it in step", s.recorded.Storage.Provider)
	}
	return context.Cause(ctx)
}

func (p storagePlanner) planPart(ctx context.Context, part part) {
	answer, err := onEveryHost(ctx, p.site, part, nil)
	for _, question := range []question{part.Install, part.Sync} {
		more, failure := question(ctx, p.site)
		answer.Add(more)
		err = errors.Join(err, failure)
	}
	if err != nil {
		p.work.plan.warn("%s could not be planned in full, and will be tried again: %v", part.Name(), err)
	}
	for _, obstacle := range answer.Obstacles {
		if p.changesHosts && !part.changed {
			p.work.plan.warn("%s will fail, after the hosts have been changed: %v", part.Name(), obstacle)
		} else {
			p.work.plan.refuse(checker.Finding(obstacle))
		}
	}
	p.weigh(answer.Losses)
	p.work.plan.Changes = append(p.work.plan.Changes, p.changes(ctx, ActionStorage, part.Name(), answer)...)
	p.work.storageBehind = p.work.storageBehind || len(answer.Actions) > 0
	p.work.syncsStorage = p.work.syncsStorage || p.work.storageBehind || p.changesHosts || err != nil || part.changed || p.pending(part.addon)
}

// question is a method of a provider.
type question func(context.Context, *storage.Site) (storage.Plan, error)

// onEveryHost asks what each host that stays needs, and passes that to then if it is set.
func onEveryHost(ctx context.Context, site *storage.Site, provider storage.Provider, then func(storage.Plan) error) (all storage.Plan, err error) {
	nodes := site.Where(func(node storage.Node) bool {
		return node.Host != nil && (!node.Leaving || (site.Planned && node.Returns))
	})
	answers, failures := make([]storage.Plan, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for i, node := range nodes {
		node.Joining, node.Leaving, node.Dead, node.Returns = node.Joining || node.Returns, false, false, false
		group.Go(func() error {
			answer, err := provider.PrepareHost(ctx, site, node)
			if answers[i] = answer; err == nil && then != nil {
				err = then(answer)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", node.IP, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	for _, answer := range answers {
		all.Add(answer)
	}
	return all, errors.Join(failures...)
}

func (p storagePlanner) weigh(losses []storage.Loss) {
	for _, loss := range losses {
		if p.AllowDataLoss {
			p.work.plan.warn("data will be lost: %v", loss)
			p.work.plan.NeedsConfirmation = true
			continue
		}
		p.work.plan.refuse(checker.Finding{Host: loss.Host, Check: "data-loss", Problem: loss.Problem, Remedy: loss.Remedy + ", or accept the loss with --allow-data-loss"})
	}
}

// changes lists a provider's actions, and warns of what would make them fail.
func (p storagePlanner) changes(ctx context.Context, kind Action, provider string, answer storage.Plan) (changes []Change) {
	plan := p.work.plan
	plan.NeedsConfirmation = plan.NeedsConfirmation || answer.Removes
	for _, warning := range answer.Warnings {
		if !slices.Contains(plan.Warnings, warning) {
			plan.warn("%s", warning)
		}
	}
	for _, action := range answer.Actions {
		change := Change{Action: kind, Detail: provider + ": " + action.Detail}
		if host := p.hosts[action.Host]; host != nil {
			change.Host, change.Role = host.IP.String(), host.Role
		}
		if action.Bundle != nil {
			p.checkBundle(ctx, *action.Bundle)
		}
		if p.Manifests && action.Manifest != nil {
			var err error
			if change.Manifest, err = action.Manifest(ctx); err != nil {
				plan.warn("no manifest can be shown for %q: %v", change.Detail, err)
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func (p storagePlanner) checkBundle(ctx context.Context, ref addon.Ref) {
	if p.bundlesChecked[ref] {
		return
	}
	p.bundlesChecked[ref] = true
	switch needsBuild, err := p.shelf(p.work.masters).Check(ctx, ref); {
	case err != nil:
		p.work.plan.warn("the storage step will fail: %s", strings.ReplaceAll(err.Error(), "\n", ". "))
	case needsBuild:
		p.work.plan.warn("the %s bundle will be built from the upstream releases first", ref)
	}
}
