package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var limitRanges = kube.Kind[corev1.LimitRange]{APIVersion: "v1", Name: "LimitRange", Plural: "limitranges"}

// usage is in the terms of a ResourceQuota.
type usage corev1.ResourceList

func (u usage) add(amount resource.Quantity, names ...corev1.ResourceName) {
	for _, name := range names {
		sum := u[name].DeepCopy()
		sum.Add(amount)
		u[name] = sum
	}
}

var single = resource.MustParse("1")

func (u usage) addClaim(class string, size resource.Quantity) {
	inClass := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
	u.add(size, corev1.ResourceRequestsStorage, inClass+corev1.ResourceRequestsStorage)
	u.add(single, corev1.ResourcePersistentVolumeClaims, "count/persistentvolumeclaims", inClass+corev1.ResourcePersistentVolumeClaims)
}

func (u usage) addPod(resources corev1.ResourceRequirements) {
	u.add(single, corev1.ResourcePods, "count/pods")
	for name, amount := range resources.Requests {
		u.add(amount, name, "requests."+name)
	}
	for name, amount := range resources.Limits {
		u.add(amount, "limits."+name)
	}
}

// ledger is what the earlier databases of a plan will add to each quota, by "namespace/name".
type ledger map[string]usage

// charge refuses a database, which is nil unless it exists, that its namespace's quotas have no room for.
func (l ledger) charge(ctx context.Context, site *storage.Site, spec clusterfile.Postgres, class string, db *database) (obstacles []storage.Obstacle, err error) {
	quotas, err := kube.Quotas.List(ctx, site.API, spec.Namespace, "")
	if len(quotas) == 0 {
		return nil, err
	}
	ranges, err := limitRanges.List(ctx, site.API, spec.Namespace, "")
	if err != nil {
		return nil, err
	}
	resources, needed, held := admitted(resourcesFor(spec, db), ranges), usage{}, db.usage(class)
	for range spec.Instances {
		needed.addClaim(class, spec.Size)
		needed.addPod(resources)
	}
	for _, quota := range quotas {
		if !covers(quota.Spec, resources) {
			continue
		}
		key := quota.Namespace + "/" + quota.Name
		if l[key] == nil {
			l[key] = usage{}
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			need, set := needed[name]
			if field := strings.TrimPrefix(strings.TrimPrefix(string(name), "requests."), "limits."); !set && (field == "cpu" || field == "memory") {
				obstacles = append(obstacles, obstacle("postgres-quota", spec, "set its "+field, "sets no %s, and ResourceQuota %s admits no pod without %s", field, key, name)...)
			}
			hard, others, more := quota.Spec.Hard[name], quota.Status.Used[name].DeepCopy(), need.DeepCopy()
			if more.Sub(held[name]); more.Sign() <= 0 {
				continue
			}
			others.Add(l[key][name])
			others.Sub(held[name])
			total := others.DeepCopy()
			if total.Add(need); total.Cmp(hard) > 0 {
				obstacles = append(obstacles, obstacle("postgres-quota", spec, fmt.Sprintf("raise that quota to %s, or ask for less", &total),
					"needs %s of %s, and ResourceQuota %s allows %s, of which others take %s", &need, name, key, &hard, &others)...)
			}
			l[key].add(more, name)
		}
	}
	return obstacles, nil
}

// usage is what the quotas count of the database already.
func (db *database) usage(class string) usage {
	held := usage{}
	if db == nil {
		return held
	}
	for _, claim := range db.dataClaims() {
		held.addClaim(class, *claim.Spec.Resources.Requests.Storage())
	}
	for _, running := range db.where(func(one instance) bool { return one.pod != nil }) {
		held.addPod(running.pod.Spec.Containers[0].Resources)
	}
	return held
}

// admitted adds the defaults that Kubernetes gives a container: its limits as requests, and then the LimitRanges'.
func admitted(asked corev1.ResourceRequirements, ranges []corev1.LimitRange) corev1.ResourceRequirements {
	result := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				maps.Copy(result.Requests, item.DefaultRequest)
				maps.Copy(result.Limits, item.Default)
			}
		}
	}
	maps.Copy(result.Limits, asked.Limits)
	maps.Copy(result.Requests, asked.Limits)
	maps.Copy(result.Requests, asked.Requests)
	return result
}

// covers reports whether a quota's scopes take in an instance's pod, which has no deadline and no priority class.
func covers(quota corev1.ResourceQuotaSpec, resources corev1.ResourceRequirements) bool {
	bestEffort := len(resources.Requests) == 0
	holds := map[corev1.ResourceQuotaScope]bool{
		corev1.ResourceQuotaScopeNotTerminating: true, corev1.ResourceQuotaScopeBestEffort: bestEffort, corev1.ResourceQuotaScopeNotBestEffort: !bestEffort,
	}
	if quota.ScopeSelector != nil {
		for _, match := range quota.ScopeSelector.MatchExpressions {
			negated := match.Operator == corev1.ScopeSelectorOpNotIn || match.Operator == corev1.ScopeSelectorOpDoesNotExist
			if holds[match.ScopeName] == negated {
				return false
			}
		}
	}
	return !slices.ContainsFunc(quota.Scopes, func(scope corev1.ResourceQuotaScope) bool { return !holds[scope] })
}
