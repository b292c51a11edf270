// Package postgres runs the Clusterfile's databases through CloudNativePG, and keeps
// every database of that operator from losing data when a node leaves.
package postgres

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

type provider struct {
	databases []clusterfile.Postgres
	operator  storage.Operator
}

// New is the provider of these databases. Its Evacuate guards all others too.
func New(databases []clusterfile.Postgres) storage.Provider {
	p := provider{databases, operator}
	for _, spec := range databases {
		p.operator.Version = cmp.Or(p.operator.Version, spec.OperatorVersion)
	}
	return p
}

var operator = storage.Operator{Addon: addon.CloudNativePG, Program: "cloudnative-pg", Adapt: pullOnce}

// pullOnce lets the operator, which failovers wait for, restart while no registry answers.
func pullOnce(manifest kube.Manifest) (kube.Manifest, error) {
	for _, object := range manifest {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
		containers, _ := field.([]any)
		for _, container := range containers {
			fields, ok := container.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("%s %s has a malformed container", object.GetKind(), object.GetName())
			}
			fields["imagePullPolicy"] = "IfNotPresent"
		}
	}
	return manifest, nil
}

func (provider) Name() string { return "postgres" }

func (provider) PrepareHost(context.Context, *storage.Site, storage.Node) (storage.Plan, error) {
	return storage.Plan{}, nil
}

func (p provider) Install(ctx context.Context, site *storage.Site) (storage.Plan, error) {
	if len(p.databases) == 0 {
		return storage.Plan{}, nil
	}
	return p.operator.Install(ctx, site)
}

func title(namespace, name string) string { return "database " + namespace + "/" + name }
