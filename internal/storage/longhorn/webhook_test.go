//go:build linux

package longhorn

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// admission stands in for Longhorn's webhook, with its refusals and their status codes.
type admission struct {
	api     *kube.Client
	version string
}

func serveWebhooks(t *testing.T, api *kube.Client, version string) {
	server := httptest.NewTLSServer(admission{api, version})
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	kubetest.Apply(t, api, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: longhorn}, webhooks: [{
  name: stand-in.longhorn.io, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %s},
  rules: [{apiGroups: [longhorn.io], apiVersions: [v1beta2], operations: [CREATE, UPDATE, DELETE], resources: [nodes, volumes, replicas, settings, backuptargets]}]}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`, server.URL, base64.StdEncoding.EncodeToString(authority)))
	probe := &volume{ObjectMeta: metav1.ObjectMeta{Name: "probe", Namespace: "shop"}}
	err := wait.Limit{Duration: time.Minute}.For(t.Context(), "the webhook to refuse a volume with no replicas", func(ctx context.Context) error {
		if err := volumes.Apply(ctx, api, probe); !apierrors.IsInvalid(err) {
			return errors.Join(errors.New("it has not"), err)
		}
		return volumes.Delete(ctx, api, "shop", "probe")
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (a admission) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	refusal := a.refusal(in.Context(), review.Request)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == nil, Result: refusal}
	if patch := a.mutation(review.Request); patch != "" && refusal == nil {
		review.Response.Patch, review.Response.PatchType = []byte(patch), ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	_ = json.NewEncoder(out).Encode(review)
}

// as gives the zero value for the object that a creation or a deletion lacks.
func as[T any](object runtime.RawExtension) (decoded T) {
	_ = json.Unmarshal(object.Raw, &decoded)
	return decoded
}

func (a admission) mutation(request *admissionv1.AdmissionRequest) string {
	if count, err := strconv.Atoi(as[setting](request.Object).Value); err == nil && request.Name == countSetting && !storage.Older(a.version, "1.10.0") {
		return fmt.Sprintf(`[{"op": "replace", "path": "/value", "value": %q}]`, fmt.Sprintf(`{"v1":"%[1]d","v2":"%[1]d"}`, count))
	}
	if url := as[backupTarget](request.Object).Spec.URL; url == place(url)+"?nfsOptions=hard" {
		return fmt.Sprintf(`[{"op": "replace", "path": "/spec/backupTargetURL", "value": %q}]`, place(url)+"?nfsOptions=soft")
	}
	return ""
}

func invalid(message string) *metav1.Status {
	return &metav1.Status{Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: message}
}

func (a admission) refusal(ctx context.Context, request *admissionv1.AdmissionRequest) *metav1.Status {
	switch kind := request.Kind.Kind; {
	case request.Operation == admissionv1.Delete:
		return a.refuseDeletion(ctx, request)
	case kind == "Node" && request.Operation == admissionv1.Update:
		return refuseNodeChange(as[node](request.OldObject), as[node](request.Object))
	case kind == "Volume":
		if spec := as[volume](request.Object).Spec; spec.NumberOfReplicas < 1 || (spec.DataLocality == "strict-local" && spec.NumberOfReplicas > 1) {
			return invalid("the replica count is not allowed")
		}
	}
	return nil
}

func refuseNodeChange(old, wanted node) *metav1.Status {
	if wanted.Spec.EvictionRequested && wanted.Spec.AllowScheduling {
		return invalid("scheduling must be off during an eviction")
	}
	if !slices.Equal(slices.Sorted(maps.Keys(old.Spec.Disks)), slices.Sorted(maps.Keys(old.Status.DiskStatus))) {
		return &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: "the disks are being syncing"}
	}
	for name, disk := range old.Spec.Disks {
		if _, kept := wanted.Spec.Disks[name]; !kept && (disk.AllowScheduling || old.Status.DiskStatus[name].StorageScheduled > 0) {
			return invalid("a disk must be off and empty to be deleted")
		}
	}
	return nil
}

func (a admission) refuseDeletion(ctx context.Context, request *admissionv1.AdmissionRequest) *metav1.Status {
	if found, _ := findManager(ctx, &storage.Site{API: a.api}); found == nil {
		return nil
	}
	all, err := replicas.List(ctx, a.api, request.Namespace, "")
	if err != nil {
		return invalid(err.Error())
	}
	switch request.Kind.Kind {
	case "Node":
		record := as[node](request.OldObject)
		if record.Spec.AllowScheduling || record.Status.Conditions.get("Ready").Reason != "KubernetesNodeGone" ||
			slices.ContainsFunc(all, func(one replica) bool { return one.Spec.NodeID == record.Name }) {
			return invalid("the node is still in use")
		}
	case "Replica":
		victim := as[replica](request.OldObject)
		if victim.healthy() && !slices.ContainsFunc(all, func(one replica) bool {
			return one.Name != victim.Name && one.Spec.VolumeName == victim.Spec.VolumeName && one.healthy()
		}) {
			return invalid("the volume has no other healthy replica")
		}
	}
	return nil
}
