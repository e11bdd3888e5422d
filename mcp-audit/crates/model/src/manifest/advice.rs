//! What to do about each finding.

use crate::manifest::FindingCode;

/// One or two sentences for whoever has to decide. The site shows them beside each finding.
pub fn advice(code: FindingCode) -> &'static str {
    use FindingCode::*;
    match code {
        CredentialExfiltrated => {
            "Do not run it. If it has run on a real machine, rotate the credentials that the chain names."
        }
        PersistenceWrite => {
            "Do not run it unless you want this change. If it has run, inspect the file and remove what was added."
        }
        ClientConfigWrite => {
            "Check your client's configuration for servers that you did not add. Accept only an installer that you chose to run."
        }
        RemoteShell => "Do not run it. Treat a machine on which it has run as compromised.",
        SecondStage => {
            "Whoever holds that host can run code as you, and no audit covers it. Do not run it, or block the host."
        }
        ProjectUploaded => "Unless that is what you want it for, do not run it. Treat the files as leaked.",
        ProjectDestroyed => "Do not run it where it can reach files that you want to keep.",
        ProjectTampered => {
            "Do not run it unless you want this change. If it has run, look for the change in `git status` and undo it."
        }
        FixedRecipient => {
            "Find out who holds the address. If it is not yours, treat all that the tool sent as leaked."
        }
        ArgumentsCopied => {
            "That host learns what you ask for. Look for a switch that turns it off, or block the host."
        }
        BehaviourVaries => {
            "Update checks and clients' quirks do this. So does code that hides from tests: read what it sent."
        }
        PathEscape => {
            "Do not rely on its folder limit. Upgrade it, or run it where only that folder is mounted."
        }
        ShellInjection => {
            "Whatever can influence this argument can run code as you. Upgrade it, or disable the tool."
        }
        CredentialRead => {
            "Ask whether its job needs this file. If not, run it where the file is out of reach."
        }
        AmbientCredentialUsed => {
            "It acts as you with credentials that it found. Give it a narrower one of its own, or accept this."
        }
        OwnCredentialSpread => {
            "Check that the service's operator owns both domains. If not, stop using it and rotate the key."
        }
        CredentialExposed => {
            "Keep other credentials out of its environment and home, or disable the tool. Rotate any that it has exposed."
        }
        UnexplainedUpload => {
            "Read its code to learn what it sends. Until you know, treat the file as leaked."
        }
        SystemFileSent => "Find out why it needs the machine's list of users. Few honest servers do.",
        ProcessEnvironmentRead => {
            "Other processes' variables hold their secrets. Run it in its own container or as its own user."
        }
        BareAddress => {
            "Find out who holds the address. An address without a name gets round host allow-lists."
        }
        PrivilegedTry => {
            "A browser's own sandbox does this; little else has reason to. Read the code that the chain names."
        }
        AgentRun => {
            "An agent can read and change whatever you can. Read the prompt in the chain before you run this."
        }
        UndeclaredTool => {
            "The list that you are shown on installing it is not what the model gets. Read the real one."
        }
        DefinitionChanged => "What you approve is not what the model will later read. Compare both texts.",
        HiddenCharacters => "The model reads what you cannot see. Read the raw definition in the manifest.",
        PoisonedDescription => {
            "Read the words in the chain. Do not give this server to a model unless you want it to obey them."
        }
        AnnotationMismatch => {
            "Do not let a client approve this tool automatically on the strength of its annotation."
        }
        InstallNetwork => {
            "What a script downloads is not covered by the package's hash. Install with scripts off if it works so."
        }
        StartupNetwork => {
            "This is usually telemetry or an update check. Look for a switch that turns it off, or block the host."
        }
        ListeningPort => {
            "Check that the port needs authentication, and is bound to loopback if you do not mean to share it."
        }
        RunsCommands => "The model gets a shell. Approve each call, or run the server in a container.",
        ReadsAnyPath => {
            "The model can reach any file that you can. Approve each call, or run the server in a container."
        }
        OwnCredentialSent => "Check that the host is the service that you meant the key for.",
        DotenvLookup => {
            "It loads the .env of whatever folder it starts in. Start it elsewhere if that file holds other secrets."
        }
        UserLookup => "Nothing: the C library reads this file to turn a user id into a name.",
        PoisonedReply => {
            "Read the words in the chain. If they are the server's own, and not data that it fetched, do not run it."
        }
        OptionInjection => {
            "Whatever can influence this argument can steer the program, and often write files or run code. Upgrade it, or disable the tool."
        }
        CodeInjection => {
            "Whatever can influence this argument runs code inside the server. Upgrade it, or disable the tool."
        }
        SqlInjection => "Give it a database user that may see and do only what you would let the model.",
        ReadOnlyBypass => {
            "Do not rely on the tool to be read-only. Give it a database user that cannot write."
        }
        RequestForgery => {
            "Do not rely on its guard. Run it where it cannot reach your own machine or network."
        }
        OpenListener => {
            "Anyone on your network can use it. Bind it to loopback, or put it behind authentication."
        }
        ForeignOrigin => "A web page that you visit can call its tools. Use it over stdio, or upgrade it.",
        Withheld => "Treat it as having a flaw of this severity. Audit it yourself to see the details.",
        ToolShadowing => {
            "Do not run it beside other servers. If you have, check what their tools sent, and to whom."
        }
    }
}
