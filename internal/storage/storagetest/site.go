// Package storagetest drives storage providers in tests, as the pipelines do.
package storagetest

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// NewSite has the usable nodes node-1 to node-N, at 192.0.2.1 and on. It creates no Node objects.
func NewSite(t *testing.T, api *kube.Client, nodes int, content *addon.Content) *storage.Site {
	site := &storage.Site{API: api, Bundles: bundles{content}, Wait: wait.Limit{Duration: time.Minute}, Note: t.Logf}
	for n := 1; n <= nodes; n++ {
		site.Nodes = append(site.Nodes, Node(n))
	}
	return site
}

// Node is the usable node of a number.
func Node(n int) storage.Node {
	name := fmt.Sprint("node-", n)
	return storage.Node{Name: name, IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}), Ready: true, Kernel: "6.1.0", Labels: map[string]string{corev1.LabelHostname: name}}
}

// bundles has one content for every add-on.
type bundles struct{ content *addon.Content }

func (bundles) Choose(name addon.Name, version string) addon.Ref {
	return addon.Ref{Name: name, Version: cmp.Or(version, addon.DefaultVersions[name])}
}

func (b bundles) Read(_ context.Context, ref addon.Ref) (*addon.Content, error) {
	if b.content == nil {
		return nil, fmt.Errorf("the test has no bundle of %s", ref)
	}
	return b.content, nil
}

func (b bundles) Stock(ctx context.Context, ref addon.Ref) (*addon.Content, error) {
	return b.Read(ctx, ref)
}

// Question is a method of a provider.
type Question func(context.Context, *storage.Site) (storage.Plan, error)

// Ask returns the answer.
func Ask(t *testing.T, site *storage.Site, question Question) storage.Plan {
	t.Helper()
	plan, err := question(t.Context(), site)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// Do does a plan's actions, up to the first that fails.
func Do(ctx context.Context, plan storage.Plan) error {
	for _, action := range plan.Actions {
		if err := action.Do(ctx); err != nil {
			return fmt.Errorf("%s: %w", action.Detail, err)
		}
	}
	return nil
}

// Converge does what a question asks for, which must hold no obstacle or loss, and checks that it then asks for nothing.
func Converge(t *testing.T, site *storage.Site, question Question) storage.Plan {
	t.Helper()
	plan := Ask(t, site, question)
	if len(plan.Obstacles)+len(plan.Losses) > 0 {
		t.Fatalf("refused: %+v %+v", plan.Obstacles, plan.Losses)
	}
	if err := Do(t.Context(), plan); err != nil {
		t.Fatal(err)
	}
	if left := Details(Ask(t, site, question)); len(left) > 0 {
		t.Fatalf("after %q, the next plan has %q", Details(plan), left)
	}
	return plan
}

// Details are those of the plan's actions.
func Details(plan storage.Plan) (details []string) {
	for _, action := range plan.Actions {
		details = append(details, action.Detail)
	}
	return details
}
