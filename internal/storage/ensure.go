package storage

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// Ensure adds to the plan an action that applies an object, unless the cluster has it so.
// The action is retried, as an operator's webhook refuses requests for a moment after it starts.
// It is not for Secrets, whose manifests must not be shown.
func Ensure[T any](ctx context.Context, site *Site, plan *Plan, kind kube.Kind[T], object *T, detail string, args ...any) error {
	inStep, err := kind.InStep(ctx, site.API, object)
	if err != nil || inStep {
		return err
	}
	plan.Actions = append(plan.Actions, Action{
		Detail:   fmt.Sprintf(detail, args...),
		Manifest: func(context.Context) (string, error) { return kind.Manifest(object) },
		Do: func(ctx context.Context) error {
			return site.Retry(ctx, "the "+kind.Name+" to be accepted", func(ctx context.Context) error { return kind.Apply(ctx, site.API, object) })
		},
	})
	return nil
}
