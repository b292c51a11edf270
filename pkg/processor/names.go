package processor

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// AddAltNames adds host names and addresses to the certificate of every API server, and of those that join later.
func AddAltNames(ctx context.Context, target Target, names []string, options Options) (plan *Plan, err error) {
	if names, err = cleanAltNames(names); err != nil {
		return nil, err
	}
	err = inSession(ctx, "cert", toChange, target, options, func(ctx context.Context, s *session) error {
		if err := s.check(ctx, s.requireRecord); err != nil {
			return err
		}
		s.desired, plan = s.recordedWithSecrets(), newPlan(s.record.Name)
		if s.record.Phase != state.Formed {
			plan.refuse(unfinished(s.record.Phase))
		}
		for _, ip := range desiredMasters(s.desired) {
			// One that missed the change would fail some of the clients that use the new names.
			if master := s.hosts[ip]; master.Err != nil {
				plan.refuse(checker.ConnectionFinding(master))
			}
		}
		masters := s.holders()
		for _, master := range masters {
			plan.change(ActionCertificate, master, strings.Join(names, ", "))
		}
		announce := once("preprocess", func(ctx context.Context, _ *task) error {
			s.record.AltNames = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.record.AltNames, names))))
			if err := s.openAccess(ctx); err != nil {
				return err
			}
			return s.storeRecord(ctx, masters)
		})
		reissue := perHost("cert", masters, func(ctx context.Context, t *task) error { return s.runtime(t.host.Facts).AddNames(ctx, t.host) })
		steps := pipeline{announce, reissue.afterAll(announce).oneAtATime()}
		plan.Steps = steps.names()
		if err := s.approve(plan); err != nil {
			return err
		}
		return steps.run(ctx, s.emit)
	})
	return plan, err
}

func cleanAltNames(given []string) (names []string, err error) {
	for _, name := range given {
		name = strings.ToLower(strings.TrimSpace(name))
		if ip, err := netip.ParseAddr(name); (err != nil || ip.Zone() != "") && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0 {
			return nil, fault.BadInput("%q is neither a host name nor an address", name)
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil, fault.BadInput("give the names to add with --alt-names")
	}
	return names, nil
}
