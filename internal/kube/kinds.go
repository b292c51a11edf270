package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// The built-in kinds that add-ons work with.
var (
	Namespaces     = Kind[corev1.Namespace]{"v1", "Namespace", "namespaces"}
	NodeObjects    = Kind[corev1.Node]{"v1", "Node", "nodes"}
	Pods           = Kind[corev1.Pod]{"v1", "Pod", "pods"}
	ConfigMaps     = Kind[corev1.ConfigMap]{"v1", "ConfigMap", "configmaps"}
	Secrets        = Kind[corev1.Secret]{"v1", "Secret", "secrets"}
	Volumes        = Kind[corev1.PersistentVolume]{"v1", "PersistentVolume", "persistentvolumes"}
	Claims         = Kind[corev1.PersistentVolumeClaim]{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"}
	Quotas         = Kind[corev1.ResourceQuota]{"v1", "ResourceQuota", "resourcequotas"}
	Deployments    = Kind[appsv1.Deployment]{"apps/v1", "Deployment", "deployments"}
	DaemonSets     = Kind[appsv1.DaemonSet]{"apps/v1", "DaemonSet", "daemonsets"}
	Budgets        = Kind[policyv1.PodDisruptionBudget]{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"}
	StorageClasses = Kind[storagev1.StorageClass]{"storage.k8s.io/v1", "StorageClass", "storageclasses"}
)
