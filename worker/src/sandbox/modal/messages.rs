//! The part of Modal's protocol that Slipway speaks. Names are Modal's own, and
//! `tests/standins/check_modal_messages.py` compares this file with the `modal` package's descriptors.
#![allow(clippy::upper_case_acronyms)]

use std::marker::PhantomData;

use super::schema::{messages, scalar};

/// A remote procedure, with the types that it takes and gives.
pub struct Method<Request, Response>(pub &'static str, PhantomData<fn(Request) -> Response>);

/// Marks a response that comes as a stream.
pub struct Streamed<Response>(PhantomData<Response>);

macro_rules! methods {
    ($service:literal: $($name:ident($request:ty) -> $response:ty;)*) => {$(
        #[allow(non_upper_case_globals)]
        pub const $name: Method<$request, $response> = Method(concat!("/", $service, "/", stringify!($name)), PhantomData);
    )*};
}

methods! { "modal.client.ModalClient":
    AuthTokenGet(AuthTokenGetRequest) -> AuthTokenGetResponse;
    AppGetOrCreate(AppGetOrCreateRequest) -> AppGetOrCreateResponse;
    EnvironmentGetOrCreate(EnvironmentGetOrCreateRequest) -> EnvironmentGetOrCreateResponse;
    MountBatchedCheckExistence(MountBatchedCheckExistenceRequest) -> MountBatchedCheckExistenceResponse;
    MountPutFile(MountPutFileRequest) -> MountPutFileResponse;
    BlobCreate(BlobCreateRequest) -> BlobCreateResponse;
    MountGetOrCreate(MountGetOrCreateRequest) -> MountGetOrCreateResponse;
    SecretGetOrCreate(SecretGetOrCreateRequest) -> SecretGetOrCreateResponse;
    ImageGetOrCreate(ImageGetOrCreateRequest) -> ImageGetOrCreateResponse;
    ImageJoinStreaming(ImageJoinStreamingRequest) -> Streamed<ImageJoinStreamingResponse>;
    SandboxCreateV2(SandboxCreateV2Request) -> SandboxCreateV2Response;
    SandboxGetByName(SandboxGetByNameRequest) -> SandboxGetByNameResponse;
    SandboxGetTaskIdV2(SandboxGetTaskIdRequest) -> SandboxGetTaskIdResponse;
    SandboxGetCommandRouterAccess(SandboxGetCommandRouterAccessRequest) -> SandboxGetCommandRouterAccessResponse;
    SandboxTerminateV2(SandboxTerminateRequest) -> SandboxTerminateResponse;
    SandboxWaitV2(SandboxWaitRequest) -> SandboxWaitResponse;
    SandboxListPage(SandboxListPageRequest) -> SandboxListPageResponse;
}

methods! { "modal.task_command_router.TaskCommandRouter":
    TaskExecStart(TaskExecStartRequest) -> TaskExecStartResponse;
    TaskExecStdinWrite(TaskExecStdinWriteRequest) -> TaskExecStdinWriteResponse;
    TaskExecStdioRead(TaskExecStdioReadRequest) -> Streamed<TaskExecStdioReadResponse>;
}

pub const OBJECT_CREATION_TYPE_CREATE_IF_MISSING: i32 = 1;
pub const OBJECT_CREATION_TYPE_ANONYMOUS_OWNED_BY_APP: i32 = 4;
pub const DEPLOYMENT_NAMESPACE_WORKSPACE: i32 = 1;
pub const GENERIC_STATUS_UNSPECIFIED: i32 = 0;
pub const GENERIC_STATUS_SUCCESS: i32 = 1;
pub const GENERIC_STATUS_FAILURE: i32 = 2;
pub const GENERIC_STATUS_KERNEL_OOM_KILL: i32 = 10;
pub const REGISTRY_AUTH_TYPE_STATIC_CREDS: i32 = 4;
pub const BLOCKED: i32 = 2;
pub const TASK_EXEC_STDOUT_CONFIG_PIPE: i32 = 1;

messages! {
    AuthTokenGetRequest {}
    AuthTokenGetResponse { string token = 1; }
    AppGetOrCreateRequest {
        string app_name = 1;
        string environment_name = 2;
        int32 object_creation_type = 3;
    }
    AppGetOrCreateResponse { string app_id = 1; }
    EnvironmentGetOrCreateRequest { string deployment_name = 1; }
    EnvironmentGetOrCreateResponse { message EnvironmentMetadata metadata = 2; }
    EnvironmentMetadata { message EnvironmentSettings settings = 2; }
    EnvironmentSettings { string image_builder_version = 1; }
    MountBatchedCheckExistenceRequest { repeated string sha256_hex_hashes = 1; }
    MountBatchedCheckExistenceResponse { repeated string missing_sha256_hex_hashes = 1; }
    MountPutFileRequest {
        string sha256_hex = 2;
        optional bytes data = 3;
        optional string data_blob_id = 5;
    }
    MountPutFileResponse { bool exists = 2; }
    BlobCreateRequest {
        string content_md5 = 1;
        string content_sha256_base64 = 2;
        int64 content_length = 3;
    }
    BlobCreateResponse {
        repeated string blob_ids = 4;
        message UploadUrlList upload_urls = 5;
    }
    UploadUrlList { repeated string items = 1; }
    MountGetOrCreateRequest {
        int32 object_creation_type = 4;
        repeated message MountFile files = 5;
        string app_id = 6;
    }
    MountFile {
        string filename = 1;
        string sha256_hex = 3;
        optional uint32 mode = 5;
    }
    MountGetOrCreateResponse { string mount_id = 1; }
    SecretGetOrCreateRequest {
        string environment_name = 3;
        int32 object_creation_type = 4;
        repeated message EnvDictEntry env_dict = 5;
        string app_id = 6;
    }
    EnvDictEntry {
        string key = 1;
        string value = 2;
    }
    SecretGetOrCreateResponse { string secret_id = 1; }
    ImageGetOrCreateRequest {
        message Image image = 2;
        string app_id = 4;
        bool force_build = 7;
        int32 namespace = 8;
        string builder_version = 9;
    }
    Image {
        repeated message BaseImage base_images = 5;
        repeated string dockerfile_commands = 6;
        string context_mount_id = 15;
        message ImageRegistryConfig image_registry_config = 17;
    }
    ImageRegistryConfig {
        int32 registry_auth_type = 1;
        string secret_id = 2;
    }
    BaseImage {
        string image_id = 1;
        string docker_tag = 2;
    }
    ImageGetOrCreateResponse {
        string image_id = 1;
        message GenericResult result = 2;
    }
    GenericResult {
        int32 status = 1;
        string exception = 2;
    }
    ImageJoinStreamingRequest {
        string image_id = 1;
        float timeout = 2;
        string last_entry_id = 3;
        bool include_logs_for_finished = 4;
    }
    ImageJoinStreamingResponse {
        message GenericResult result = 1;
        repeated message TaskLogs task_logs = 2;
        string entry_id = 3;
    }
    TaskLogs { string data = 1; }
    SandboxCreateV2Request {
        string app_id = 1;
        message Sandbox definition = 2;
        repeated message SandboxTag tags = 4;
    }
    Sandbox {
        repeated string entrypoint_args = 1;
        string image_id = 3;
        message Resources resources = 5;
        uint32 timeout_secs = 7;
        message NetworkAccess network_access = 22;
        optional string name = 30;
    }
    Resources {
        uint32 memory_mb = 2;
        uint32 milli_cpu = 3;
        uint32 memory_mb_max = 5;
        uint32 milli_cpu_max = 7;
    }
    NetworkAccess { int32 network_access_type = 1; }
    SandboxTag {
        string tag_name = 1;
        string tag_value = 2;
    }
    SandboxCreateV2Response {
        string sandbox_id = 1;
        string task_id = 3;
        message CommandRouterAccess command_router_access = 5;
        string sandbox_token = 6;
    }
    CommandRouterAccess {
        string jwt = 1;
        string url = 2;
    }
    SandboxGetByNameRequest {
        string name = 1;
        string app_name = 2;
        string environment_name = 3;
    }
    SandboxGetByNameResponse { message SandboxEntry sandbox = 1; }
    SandboxEntry { message SandboxInfo sandbox = 1; }
    SandboxInfo {
        string id = 1;
        message TaskInfo task_info = 4;
        repeated message SandboxTag tags = 6;
    }
    TaskInfo { message GenericResult result = 4; }
    SandboxGetTaskIdRequest { string sandbox_id = 1; }
    SandboxGetTaskIdResponse {
        optional string task_id = 1;
        message GenericResult task_result = 2;
    }
    SandboxGetCommandRouterAccessRequest { optional string sandbox_id = 1; }
    SandboxGetCommandRouterAccessResponse {
        string jwt = 1;
        string url = 2;
    }
    SandboxTerminateRequest { string sandbox_id = 1; }
    SandboxTerminateResponse {}
    SandboxWaitRequest {
        string sandbox_id = 1;
        float timeout = 2;
    }
    SandboxWaitResponse { message GenericResult result = 1; }
    SandboxListPageRequest {
        string app_id = 1;
        repeated message SandboxTag tags = 2;
        string page_token = 4;
    }
    SandboxListPageResponse {
        repeated message SandboxEntry sandboxes = 1;
        string next_page_token = 2;
    }
    RPCStatus { repeated message Any details = 3; }
    Any {
        string type_url = 1;
        bytes value = 2;
    }
    RPCRetryPolicy { float retry_after_secs = 1; }
    TaskExecStartRequest {
        string task_id = 1;
        string exec_id = 2;
        repeated string command_args = 3;
        int32 stdout_config = 4;
        optional uint32 timeout_secs = 6;
    }
    TaskExecStartResponse {}
    TaskExecStdinWriteRequest {
        string task_id = 1;
        string exec_id = 2;
        uint64 offset = 3;
        bytes data = 4;
    }
    TaskExecStdinWriteResponse {}
    TaskExecStdioReadRequest {
        string task_id = 1;
        string exec_id = 2;
        uint64 offset = 3;
    }
    TaskExecStdioReadResponse { bytes data = 1; }
}
