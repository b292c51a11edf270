source scripts/common.sh
install -D -t /opt/cni/bin cni/*
