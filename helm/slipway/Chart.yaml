apiVersion: v2
name: slipway
description: A fleet that turns merged pull requests into verified Harbor tasks
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
