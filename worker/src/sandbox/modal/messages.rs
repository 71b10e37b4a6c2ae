//! The part of Modal's protocol that Slipway speaks. Names are Modal's own, and
//! `tests/standins/check_modal_messages.py` compares this file with the `modal` package's descriptors.
#![allow(clippy::upper_case_acronyms)]

use std::marker::PhantomData;

use prost::Message;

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
pub const BLOCKED: i32 = 2;
pub const TASK_EXEC_STDOUT_CONFIG_PIPE: i32 = 1;

#[derive(Clone, Message)]
pub struct AuthTokenGetRequest {}

#[derive(Clone, Message)]
pub struct AuthTokenGetResponse {
    #[prost(string, tag = "1")]
    pub token: String,
}

#[derive(Clone, Message)]
pub struct AppGetOrCreateRequest {
    #[prost(string, tag = "1")]
    pub app_name: String,
    #[prost(string, tag = "2")]
    pub environment_name: String,
    #[prost(int32, tag = "3")]
    pub object_creation_type: i32,
}

#[derive(Clone, Message)]
pub struct AppGetOrCreateResponse {
    #[prost(string, tag = "1")]
    pub app_id: String,
}

#[derive(Clone, Message)]
pub struct EnvironmentGetOrCreateRequest {
    #[prost(string, tag = "1")]
    pub deployment_name: String,
}

#[derive(Clone, Message)]
pub struct EnvironmentGetOrCreateResponse {
    #[prost(message, optional, tag = "2")]
    pub metadata: Option<EnvironmentMetadata>,
}

#[derive(Clone, Message)]
pub struct EnvironmentMetadata {
    #[prost(message, optional, tag = "2")]
    pub settings: Option<EnvironmentSettings>,
}

#[derive(Clone, Message)]
pub struct EnvironmentSettings {
    #[prost(string, tag = "1")]
    pub image_builder_version: String,
}

#[derive(Clone, Message)]
pub struct MountBatchedCheckExistenceRequest {
    #[prost(string, repeated, tag = "1")]
    pub sha256_hex_hashes: Vec<String>,
}

#[derive(Clone, Message)]
pub struct MountBatchedCheckExistenceResponse {
    #[prost(string, repeated, tag = "1")]
    pub missing_sha256_hex_hashes: Vec<String>,
}

#[derive(Clone, Message)]
pub struct MountPutFileRequest {
    #[prost(string, tag = "2")]
    pub sha256_hex: String,
    #[prost(bytes, optional, tag = "3")]
    pub data: Option<Vec<u8>>,
    #[prost(string, optional, tag = "5")]
    pub data_blob_id: Option<String>,
}

#[derive(Clone, Message)]
pub struct MountPutFileResponse {
    #[prost(bool, tag = "2")]
    pub exists: bool,
}

#[derive(Clone, Message)]
pub struct BlobCreateRequest {
    #[prost(string, tag = "1")]
    pub content_md5: String,
    #[prost(string, tag = "2")]
    pub content_sha256_base64: String,
    #[prost(int64, tag = "3")]
    pub content_length: i64,
}

#[derive(Clone, Message)]
pub struct BlobCreateResponse {
    #[prost(string, repeated, tag = "4")]
    pub blob_ids: Vec<String>,
    #[prost(message, optional, tag = "5")]
    pub upload_urls: Option<UploadUrlList>,
}

#[derive(Clone, Message)]
pub struct UploadUrlList {
    #[prost(string, repeated, tag = "1")]
    pub items: Vec<String>,
}

#[derive(Clone, Message)]
pub struct MountGetOrCreateRequest {
    #[prost(int32, tag = "4")]
    pub object_creation_type: i32,
    #[prost(message, repeated, tag = "5")]
    pub files: Vec<MountFile>,
    #[prost(string, tag = "6")]
    pub app_id: String,
}

#[derive(Clone, Message)]
pub struct MountFile {
    #[prost(string, tag = "1")]
    pub filename: String,
    #[prost(string, tag = "3")]
    pub sha256_hex: String,
    #[prost(uint32, optional, tag = "5")]
    pub mode: Option<u32>,
}

#[derive(Clone, Message)]
pub struct MountGetOrCreateResponse {
    #[prost(string, tag = "1")]
    pub mount_id: String,
}

#[derive(Clone, Message)]
pub struct ImageGetOrCreateRequest {
    #[prost(message, optional, tag = "2")]
    pub image: Option<Image>,
    #[prost(string, tag = "4")]
    pub app_id: String,
    #[prost(bool, tag = "7")]
    pub force_build: bool,
    #[prost(int32, tag = "8")]
    pub namespace: i32,
    #[prost(string, tag = "9")]
    pub builder_version: String,
}

#[derive(Clone, Message)]
pub struct Image {
    #[prost(message, repeated, tag = "5")]
    pub base_images: Vec<BaseImage>,
    #[prost(string, repeated, tag = "6")]
    pub dockerfile_commands: Vec<String>,
    #[prost(string, tag = "15")]
    pub context_mount_id: String,
}

#[derive(Clone, Message)]
pub struct BaseImage {
    #[prost(string, tag = "1")]
    pub image_id: String,
    #[prost(string, tag = "2")]
    pub docker_tag: String,
}

#[derive(Clone, Message)]
pub struct ImageGetOrCreateResponse {
    #[prost(string, tag = "1")]
    pub image_id: String,
    #[prost(message, optional, tag = "2")]
    pub result: Option<GenericResult>,
}

#[derive(Clone, Message)]
pub struct GenericResult {
    #[prost(int32, tag = "1")]
    pub status: i32,
    #[prost(string, tag = "2")]
    pub exception: String,
}

#[derive(Clone, Message)]
pub struct ImageJoinStreamingRequest {
    #[prost(string, tag = "1")]
    pub image_id: String,
    #[prost(float, tag = "2")]
    pub timeout: f32,
    #[prost(string, tag = "3")]
    pub last_entry_id: String,
    #[prost(bool, tag = "4")]
    pub include_logs_for_finished: bool,
}

#[derive(Clone, Message)]
pub struct ImageJoinStreamingResponse {
    #[prost(message, optional, tag = "1")]
    pub result: Option<GenericResult>,
    #[prost(message, repeated, tag = "2")]
    pub task_logs: Vec<TaskLogs>,
    #[prost(string, tag = "3")]
    pub entry_id: String,
}

#[derive(Clone, Message)]
pub struct TaskLogs {
    #[prost(string, tag = "1")]
    pub data: String,
}

#[derive(Clone, Message)]
pub struct SandboxCreateV2Request {
    #[prost(string, tag = "1")]
    pub app_id: String,
    #[prost(message, optional, tag = "2")]
    pub definition: Option<Sandbox>,
    #[prost(message, repeated, tag = "4")]
    pub tags: Vec<SandboxTag>,
}

#[derive(Clone, Message)]
pub struct Sandbox {
    #[prost(string, repeated, tag = "1")]
    pub entrypoint_args: Vec<String>,
    #[prost(string, tag = "3")]
    pub image_id: String,
    #[prost(message, optional, tag = "5")]
    pub resources: Option<Resources>,
    #[prost(uint32, tag = "7")]
    pub timeout_secs: u32,
    #[prost(message, optional, tag = "22")]
    pub network_access: Option<NetworkAccess>,
    #[prost(string, optional, tag = "30")]
    pub name: Option<String>,
}

#[derive(Clone, Message)]
pub struct Resources {
    #[prost(uint32, tag = "2")]
    pub memory_mb: u32,
    #[prost(uint32, tag = "3")]
    pub milli_cpu: u32,
    #[prost(uint32, tag = "5")]
    pub memory_mb_max: u32,
    #[prost(uint32, tag = "7")]
    pub milli_cpu_max: u32,
}

#[derive(Clone, Message)]
pub struct NetworkAccess {
    #[prost(int32, tag = "1")]
    pub network_access_type: i32,
}

#[derive(Clone, Message)]
pub struct SandboxTag {
    #[prost(string, tag = "1")]
    pub tag_name: String,
    #[prost(string, tag = "2")]
    pub tag_value: String,
}

#[derive(Clone, Message)]
pub struct SandboxCreateV2Response {
    #[prost(string, tag = "1")]
    pub sandbox_id: String,
    #[prost(string, tag = "3")]
    pub task_id: String,
    #[prost(message, optional, tag = "5")]
    pub command_router_access: Option<CommandRouterAccess>,
    #[prost(string, tag = "6")]
    pub sandbox_token: String,
}

#[derive(Clone, Message)]
pub struct CommandRouterAccess {
    #[prost(string, tag = "1")]
    pub jwt: String,
    #[prost(string, tag = "2")]
    pub url: String,
}

#[derive(Clone, Message)]
pub struct SandboxGetByNameRequest {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub app_name: String,
    #[prost(string, tag = "3")]
    pub environment_name: String,
}

#[derive(Clone, Message)]
pub struct SandboxGetByNameResponse {
    #[prost(message, optional, tag = "1")]
    pub sandbox: Option<SandboxEntry>,
}

#[derive(Clone, Message)]
pub struct SandboxEntry {
    #[prost(message, optional, tag = "1")]
    pub sandbox: Option<SandboxInfo>,
}

#[derive(Clone, Message)]
pub struct SandboxInfo {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, optional, tag = "4")]
    pub task_info: Option<TaskInfo>,
    #[prost(message, repeated, tag = "6")]
    pub tags: Vec<SandboxTag>,
}

#[derive(Clone, Message)]
pub struct TaskInfo {
    #[prost(message, optional, tag = "4")]
    pub result: Option<GenericResult>,
}

#[derive(Clone, Message)]
pub struct SandboxGetTaskIdRequest {
    #[prost(string, tag = "1")]
    pub sandbox_id: String,
}

#[derive(Clone, Message)]
pub struct SandboxGetTaskIdResponse {
    #[prost(string, optional, tag = "1")]
    pub task_id: Option<String>,
    #[prost(message, optional, tag = "2")]
    pub task_result: Option<GenericResult>,
}

#[derive(Clone, Message)]
pub struct SandboxGetCommandRouterAccessRequest {
    #[prost(string, optional, tag = "1")]
    pub sandbox_id: Option<String>,
}

#[derive(Clone, Message)]
pub struct SandboxGetCommandRouterAccessResponse {
    #[prost(string, tag = "1")]
    pub jwt: String,
    #[prost(string, tag = "2")]
    pub url: String,
}

#[derive(Clone, Message)]
pub struct SandboxTerminateRequest {
    #[prost(string, tag = "1")]
    pub sandbox_id: String,
}

#[derive(Clone, Message)]
pub struct SandboxTerminateResponse {}

#[derive(Clone, Message)]
pub struct SandboxWaitRequest {
    #[prost(string, tag = "1")]
    pub sandbox_id: String,
    #[prost(float, tag = "2")]
    pub timeout: f32,
}

#[derive(Clone, Message)]
pub struct SandboxWaitResponse {
    #[prost(message, optional, tag = "1")]
    pub result: Option<GenericResult>,
}

#[derive(Clone, Message)]
pub struct SandboxListPageRequest {
    #[prost(string, tag = "1")]
    pub app_id: String,
    #[prost(message, repeated, tag = "2")]
    pub tags: Vec<SandboxTag>,
    #[prost(string, tag = "4")]
    pub page_token: String,
}

#[derive(Clone, Message)]
pub struct SandboxListPageResponse {
    #[prost(message, repeated, tag = "1")]
    pub sandboxes: Vec<SandboxEntry>,
    #[prost(string, tag = "2")]
    pub next_page_token: String,
}

#[derive(Clone, Message)]
pub struct RPCStatus {
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<Any>,
}

#[derive(Clone, Message)]
pub struct Any {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct RPCRetryPolicy {
    #[prost(float, tag = "1")]
    pub retry_after_secs: f32,
}

#[derive(Clone, Message)]
pub struct TaskExecStartRequest {
    #[prost(string, tag = "1")]
    pub task_id: String,
    #[prost(string, tag = "2")]
    pub exec_id: String,
    #[prost(string, repeated, tag = "3")]
    pub command_args: Vec<String>,
    #[prost(int32, tag = "4")]
    pub stdout_config: i32,
    #[prost(uint32, optional, tag = "6")]
    pub timeout_secs: Option<u32>,
}

#[derive(Clone, Message)]
pub struct TaskExecStartResponse {}

#[derive(Clone, Message)]
pub struct TaskExecStdinWriteRequest {
    #[prost(string, tag = "1")]
    pub task_id: String,
    #[prost(string, tag = "2")]
    pub exec_id: String,
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    #[prost(bytes, tag = "4")]
    pub data: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TaskExecStdinWriteResponse {}

#[derive(Clone, Message)]
pub struct TaskExecStdioReadRequest {
    #[prost(string, tag = "1")]
    pub task_id: String,
    #[prost(string, tag = "2")]
    pub exec_id: String,
    #[prost(uint64, tag = "3")]
    pub offset: u64,
}

#[derive(Clone, Message)]
pub struct TaskExecStdioReadResponse {
    #[prost(bytes, tag = "1")]
    pub data: Vec<u8>,
}
