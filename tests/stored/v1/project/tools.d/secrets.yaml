# The value comes from TOOLSYNC_SECRET_SHOP_API_TOKEN_V1. To rotate it, raise the version.
kind: Secret
name: SHOP_API_TOKEN
version: 1
