// `console_event PID EVENT` gives a process a console event the way Windows does, since no call
// sends a close, a logoff or a shutdown: its handlers run on a new thread of that process. This
// program ends when they return, which after those three events is when Windows kills the process.

#include <stdlib.h>
#include <windows.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    HANDLE process = OpenProcess(PROCESS_ALL_ACCESS, FALSE, strtoul(argv[1], NULL, 10));
    ULONG_PTR event = strtoul(argv[2], NULL, 10);
    // A system library is at the same address in every process.
    void *handlers = GetProcAddress(GetModuleHandleA("kernelbase.dll"), "CtrlRoutine");
    if (!process || !handlers) return 1;
    HANDLE thread = CreateRemoteThread(process, NULL, 0, handlers, (void *)event, 0, NULL);
    return thread && WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0 ? 0 : 1;
}
