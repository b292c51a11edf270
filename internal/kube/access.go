package kube

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"
)

// AgentGroup is the group in the agents' certificates.
const AgentGroup = "slipway:agents"

// LetAgentsReadNodes gives the agents their only right.
func (c *Client) LetAgentsReadNodes(ctx context.Context) error {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	role := rbac.ClusterRole(AgentGroup).
		WithRules(rbac.PolicyRule().WithAPIGroups("").WithResources("nodes").WithVerbs("get", "list", "watch"))
	if _, err := c.api.RbacV1().ClusterRoles().Apply(ctx, role, options); err != nil {
		return err
	}
	binding := rbac.ClusterRoleBinding(AgentGroup).
		WithRoleRef(rbac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(AgentGroup)).
		WithSubjects(rbac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.GroupKind).WithName(AgentGroup))
	_, err := c.api.RbacV1().ClusterRoleBindings().Apply(ctx, binding, options)
	return err
}

// JoinToken lets a kubelet ask for its certificate.
type JoinToken struct{ id, secret string }

// NewJoinToken is random, and not yet known to any cluster.
func NewJoinToken() JoinToken {
	random := strings.ToLower(rand.Text())
	return JoinToken{id: random[:6], secret: random[6:22]}
}

// Value is the token as kubeadm takes it.
func (t JoinToken) Value() string { return t.id + "." + t.secret }

func (t JoinToken) secretName() string { return "bootstrap-token-" + t.id }

// CreateJoinToken makes a token that expires by itself, in case the run is killed.
func (c *Client) CreateJoinToken(ctx context.Context, validity time.Duration) (JoinToken, error) {
	token := NewJoinToken()
	_, err := c.api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: token.secretName()},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id":                       token.id,
			"token-secret":                   token.secret,
			"expiration":                     time.Now().Add(validity).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true",
			"auth-extra-groups":              "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	return token, err
}

// DeleteJoinToken ends a token's validity.
func (c *Client) DeleteJoinToken(ctx context.Context, token JoinToken) error {
	return c.api.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, token.secretName(), metav1.DeleteOptions{})
}
