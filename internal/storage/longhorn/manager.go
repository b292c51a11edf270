package longhorn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	ownNamespace    = "longhorn-system"
	managerSelector = "app=longhorn-manager"
	pluginName      = "longhorn-csi-plugin"
)

var errNotInstalled = errors.New("longhorn is not installed")

// manager is the DaemonSet by which an installation is known, whoever made it.
type manager struct{ appsv1.DaemonSet }

// findManager returns nil if there is none.
func findManager(ctx context.Context, site *storage.Site) (*manager, error) {
	found, err := kube.DaemonSets.List(ctx, site.API, "", managerSelector)
	if len(found) == 0 {
		return nil, err
	}
	return &manager{found[0]}, nil
}

func (m *manager) namespace() string {
	if m == nil {
		return ownNamespace
	}
	return m.Namespace
}

func (m *manager) version() string {
	name, _, _ := strings.Cut(m.Spec.Template.Spec.Containers[0].Image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	return strings.TrimPrefix(tag, "v")
}

// runsOn follows the manager's own selector and tolerations, which an adopted installation may have.
func (m *manager) runsOn(node storage.Node, taints []corev1.Taint) bool {
	if m == nil {
		return !node.Tainted
	}
	pod := &corev1.Pod{Spec: m.Spec.Template.Spec}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
	untolerated := slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return scheduling.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, false)
	})
	return selected && (!node.Tainted || (kube.Repels(taints) && !kube.Repels(untolerated)))
}

// running returns nil if the manager and the CSI plugin run on every node that is up.
func running(ctx context.Context, site *storage.Site) error {
	found, err := findManager(ctx, site)
	if found == nil {
		return cmp.Or(err, errNotInstalled)
	}
	if err := rolledOut(ctx, site, &found.DaemonSet); err != nil {
		return err
	}
	plugin, err := kube.DaemonSets.Get(ctx, site.API, found.Namespace, pluginName)
	if plugin == nil {
		return cmp.Or(err, fmt.Errorf("there is no DaemonSet %s yet%s", pluginName, site.API.PodTrouble(ctx, found.Namespace, "")))
	}
	return rolledOut(ctx, site, plugin)
}

func rolledOut(ctx context.Context, site *storage.Site, set *appsv1.DaemonSet) error {
	status, down := set.Status, site.Where(func(node storage.Node) bool { return !node.Ready && !node.Tainted })
	available := min(status.NumberAvailable, status.UpdatedNumberScheduled)
	if status.ObservedGeneration == set.Generation && int(available) >= max(1, int(status.DesiredNumberScheduled)-len(down)) {
		return nil
	}
	return fmt.Errorf("the DaemonSet %s has %d of %d pods available%s", set.Name, available, status.DesiredNumberScheduled, site.API.PodTrouble(ctx, set.Namespace, "app="+set.Name))
}
