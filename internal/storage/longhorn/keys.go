package longhorn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	ownSecret   = "slipway-backups"
	keyID       = "AWS_ACCESS_KEY_ID"
	keySecret   = "AWS_SECRET_ACCESS_KEY"
	keyEndpoint = "AWS_ENDPOINTS"
)

// credentials is the Secret that a backup target uses, if any.
type credentials struct {
	name string
	// data is nil unless the Secret is ours and has to be written.
	data map[string][]byte
	// unusable is why there will be no such Secret.
	unusable error
}

// credentials keeps the cluster's keys when the spec's cannot be read, as on a machine that has only the masters' record.
func (c *cluster) credentials(ctx context.Context, spec *clusterfile.Backups) (credentials, error) {
	if spec.SecretName == "" && !strings.HasPrefix(spec.Target, "s3:") {
		return credentials{}, nil
	}
	found := credentials{name: cmp.Or(spec.SecretName, ownSecret)}
	live, err := kube.Secrets.Get(ctx, c.API, c.namespace, found.name)
	if err != nil {
		return found, err
	}
	if spec.SecretName != "" {
		if live == nil {
			found.unusable = fmt.Errorf("there is no Secret %s in the namespace %s", found.name, c.namespace)
		}
		return found, nil
	}
	id, idErr := spec.AccessKeyID.Resolve()
	secret, secretErr := spec.SecretAccessKey.Resolve()
	data := map[string][]byte{keyID: []byte(id), keySecret: []byte(secret)}
	if id == "" || secret == "" {
		if live == nil {
			found.unusable = cmp.Or(idErr, secretErr, errors.New("an S3 target needs its two keys, or a Secret"))
			return found, nil
		}
		data[keyID], data[keySecret] = live.Data[keyID], live.Data[keySecret]
	}
	if spec.Endpoint != "" {
		data[keyEndpoint] = []byte(spec.Endpoint)
	}
	if live == nil || !maps.EqualFunc(data, oursOf(live.Data), bytes.Equal) {
		found.data = data
	}
	return found, nil
}

// oursOf leaves out what the user has added, such as a certificate.
func oursOf(data map[string][]byte) map[string][]byte {
	ours := maps.Clone(data)
	maps.DeleteFunc(ours, func(key string, _ []byte) bool { return key != keyID && key != keySecret && key != keyEndpoint })
	return ours
}

func (c *cluster) storeKeys(plan *storage.Plan, data map[string][]byte) {
	plan.Act(func(ctx context.Context) error {
		return kube.Secrets.Apply(ctx, c.API, &corev1.Secret{ObjectMeta: c.meta(ownSecret), Data: data})
	}, "store the backup target's keys in the Secret %s", ownSecret)
}

func (c *cluster) dropKeys(ctx context.Context, plan *storage.Plan) error {
	live, err := kube.Secrets.Get(ctx, c.API, c.namespace, ownSecret)
	if live != nil {
		plan.Act(func(ctx context.Context) error { return kube.Secrets.Delete(ctx, c.API, c.namespace, ownSecret) }, "delete the Secret %s", ownSecret)
	}
	return err
}

// withoutKeys is for Longhorn's messages, which quote what the backup store answered.
func withoutKeys(message string, secret *corev1.Secret) string {
	if secret == nil {
		return message
	}
	for key, value := range secret.Data {
		if len(value) > 0 && (strings.Contains(key, "KEY") || strings.Contains(key, "PASSWORD")) {
			message = strings.ReplaceAll(message, string(value), "(hidden)")
		}
	}
	return message
}
