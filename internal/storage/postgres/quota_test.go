//go:build linux

package postgres

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// quota writes its status too, as the controller manager would.
func (w *world) quota(spec, used string) {
	w.Helper()
	w.must(kube.Quotas.Delete(w.Context(), w.site.API, w.namespace, "budget"))
	w.apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: budget, namespace: %s}\nspec: {%s}", w.namespace, spec)
	w.must(kube.Quotas.PatchJSON(w.Context(), w.site.API, w.namespace, "budget", []byte(`{"status": {"used": {`+used+`}}}`), "status"))
}

func (w *world) wantRoom(specs ...clusterfile.Postgres) {
	w.Helper()
	if obstacles := w.sync(specs...).Obstacles; len(obstacles) > 0 {
		w.Fatalf("%+v", obstacles)
	}
}

var quotaTests = []scenario{
	{"a quota that is too small is reported with its figures", func(w *world) {
		spec := w.spec(2)
		spec.CPU, spec.Memory = resource.MustParse("500m"), resource.MustParse("256Mi")
		for hard, need := range map[string]string{
			"requests.storage: 1Gi": "needs 2Gi of requests.storage", "fixed.storageclass.storage.k8s.io/requests.storage: 1Gi": "needs 2Gi of fixed.",
			"persistentvolumeclaims: 1": "needs 2 of persistentvolumeclaims", "pods: 1": "needs 2 of pods",
			"cpu: 900m": "needs 1 of cpu", "limits.memory: 500Mi": "needs 512Mi of limits.memory",
		} {
			w.quota("hard: {"+hard+"}", "")
			wantText(w, w.sync(spec).Obstacles, need)
		}
		w.quota("hard: {requests.storage: 5Gi}", `"requests.storage": "4Gi"`)
		wantText(w, w.sync(spec).Obstacles, "allows 5Gi, of which others take 4Gi", "raise that quota to 6Gi")
		w.quota("hard: {requests.storage: 2Gi, growing.storageclass.storage.k8s.io/requests.storage: 0}", "")
		w.wantRoom(spec)
		w.quota("hard: {pods: 0}, scopes: [BestEffort]", "")
		w.wantRoom(spec)
		wantText(w, w.sync(w.spec(2)).Obstacles, "needs 2 of pods")
	}},
	{"a quota counts a database's own use once, and all the databases of a file", func(w *world) {
		w.running(1, 2)
		w.quota("hard: {requests.storage: 3Gi, pods: 9}", `"requests.storage": "2Gi", "pods": "2"`)
		w.wantRoom(w.spec(3))
		wantText(w, w.sync(w.spec(4)).Obstacles, "needs 4Gi of requests.storage", "others take 0")
		other := w.spec(1)
		other.Name = "other"
		w.wantRoom(w.spec(2), other)
		wantText(w, w.sync(w.spec(3), other).Obstacles, "/other needs 1Gi", "others take 3Gi")
	}},
	{"a quota that demands requests is met by the spec or by a LimitRange", func(w *world) {
		w.quota("hard: {requests.memory: 1Gi}", "")
		wantText(w, w.sync(w.spec(2)).Obstacles, "admits no pod without requests.memory", "set its memory")
		w.apply("apiVersion: v1\nkind: LimitRange\nmetadata: {name: defaults, namespace: %s}\nspec: {limits: [{type: Container, default: {memory: 512Mi}}]}", w.namespace)
		w.wantRoom(w.spec(2))
		wantText(w, w.sync(w.spec(3)).Obstacles, "needs 1536Mi of requests.memory")
	}},
}
