package ceph

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	secretName    = "rook-ceph-mon"
	endpointsName = "rook-ceph-mon-endpoints"
	copyName      = "slipway-ceph-identity"
	copyVersion   = "1"
	copyPlace     = "Secret " + metav1.NamespaceSystem + "/" + copyName
)

var (
	secretKeys    = []string{"fsid", "mon-secret", "ceph-username", "ceph-secret"}
	endpointsKeys = []string{"data", "mapping", "maxMonId"}
	uuidPattern   = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// identity is what Rook makes once, and without which it cannot use the monitors' stores or the OSDs. Each part may be nil.
type identity struct {
	secret    *corev1.Secret
	endpoints *corev1.ConfigMap
	kept      *corev1.Secret
}

func (r *rook) readIdentity(ctx context.Context) (id identity, err error) {
	if id.secret, err = kube.Secrets.Get(ctx, r.site.API, r.namespace, secretName); err != nil {
		return id, err
	}
	if id.endpoints, err = kube.ConfigMaps.Get(ctx, r.site.API, r.namespace, endpointsName); err != nil || !r.ours() {
		return id, err
	}
	id.kept, err = kube.Secrets.Get(ctx, r.site.API, metav1.NamespaceSystem, copyName)
	return id, err
}

// fsid is empty before there is a cluster.
func (id identity) fsid() string {
	for _, secret := range []*corev1.Secret{id.kept, id.secret} {
		if secret != nil {
			return string(secret.Data["fsid"])
		}
	}
	return ""
}

// checkKeys names the field that is wrong, and never its value.
func checkKeys(data map[string][]byte) error {
	if !uuidPattern.Match(data["fsid"]) {
		return errors.New("its fsid is no UUID")
	}
	if !bytes.HasPrefix(data["ceph-username"], []byte("client.")) {
		return errors.New("its ceph-username names no client")
	}
	for _, name := range []string{"mon-secret", "ceph-secret"} {
		const shortest = 28 // a header of 12 bytes, and an AES key
		if key, err := base64.StdEncoding.DecodeString(string(data[name])); err != nil || len(key) < shortest {
			return fmt.Errorf("its %s is no Ceph key", name)
		}
	}
	return nil
}

func (id identity) check() error {
	if id.secret != nil {
		if err := checkKeys(id.secret.Data); err != nil {
			return fmt.Errorf("the Secret %s is damaged: %w", secretName, err)
		}
	}
	if id.kept == nil {
		return nil
	}
	if format := string(id.kept.Data["version"]); format != copyVersion {
		return fmt.Errorf("the %s has format %q, which needs a newer slipway", copyPlace, format)
	}
	if err := checkKeys(id.kept.Data); err != nil {
		return fmt.Errorf("the %s is damaged: %w", copyPlace, err)
	}
	if slices.ContainsFunc(endpointsKeys, func(key string) bool { return len(id.kept.Data[key]) == 0 }) {
		return fmt.Errorf("the %s is damaged: it lacks the monitors", copyPlace)
	}
	for _, key := range secretKeys {
		if id.secret != nil && !bytes.Equal(id.secret.Data[key], id.kept.Data[key]) {
			return fmt.Errorf("the Secret %s and its copy, the %s, differ in %s", secretName, copyPlace, key)
		}
	}
	return nil
}

// copy is nil until Rook has made all that belongs in it.
func (id identity) copy() *corev1.Secret {
	if id.secret == nil || id.endpoints == nil {
		return nil
	}
	data := map[string][]byte{"version": []byte(copyVersion)}
	for _, key := range secretKeys {
		data[key] = id.secret.Data[key]
	}
	for _, key := range endpointsKeys {
		if data[key] = []byte(id.endpoints.Data[key]); len(data[key]) == 0 {
			return nil
		}
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: copyName}, Data: data}
}

func (id identity) copied() bool {
	wanted := id.copy()
	return wanted != nil && id.kept != nil && maps.EqualFunc(wanted.Data, id.kept.Data, bytes.Equal)
}

func (r *rook) planRestore(ctx context.Context, plan *storage.Plan) error {
	id, err := r.readIdentity(ctx)
	if err != nil || !r.ours() {
		return err
	}
	if problem := id.check(); problem != nil {
		obstruct(plan, "ceph-identity", "delete the one that is wrong, and the other is copied; after rotating the keys, that is the copy", "%v", problem)
	} else if id.kept != nil && (id.secret == nil || id.endpoints == nil) {
		plan.Act(r.restoreIdentity, "restore Ceph's fsid, keys and monitor addresses from the %s", copyPlace)
	}
	return nil
}

func (r *rook) restoreIdentity(ctx context.Context) error {
	id, err := r.readIdentity(ctx)
	if err != nil || id.kept == nil {
		return err
	}
	if err := id.check(); err != nil {
		return err
	}
	if err := kube.Namespaces.Apply(ctx, r.site.API, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}); err != nil {
		return err
	}
	guarded := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: r.namespace, Name: name, Finalizers: []string{"ceph.rook.io/disaster-protection"}}
	}
	if id.endpoints == nil {
		endpoints := corev1.ConfigMap{ObjectMeta: guarded(endpointsName), Data: map[string]string{}}
		for _, key := range endpointsKeys {
			endpoints.Data[key] = string(id.kept.Data[key])
		}
		if err := kube.ConfigMaps.Apply(ctx, r.site.API, &endpoints); err != nil {
			return err
		}
	}
	if id.secret != nil {
		return nil
	}
	secret := corev1.Secret{ObjectMeta: guarded(secretName), Type: "kubernetes.io/rook", Data: map[string][]byte{}}
	for _, key := range secretKeys {
		secret.Data[key] = id.kept.Data[key]
	}
	return kube.Secrets.Apply(ctx, r.site.API, &secret)
}

func (r *rook) saveIdentity(ctx context.Context) error {
	id, err := r.readIdentity(ctx)
	if err != nil || !r.ours() {
		return err
	}
	if err := id.check(); err != nil {
		return err
	}
	if id.copy() == nil {
		return fmt.Errorf("the Secret %s or the ConfigMap %s is missing or incomplete", secretName, endpointsName)
	}
	return kube.Secrets.Apply(ctx, r.site.API, id.copy())
}
