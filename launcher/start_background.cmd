@echo off
rem Starts the desktop apps and a supervised Courier worker. Its arguments go to "courier launch".
rem It uses the courier.exe beside it, or else the one on PATH.
setlocal
set "courier=courier.exe"
if exist "%~dp0courier.exe" set "courier=%~dp0courier.exe"
"%courier%" launch %*
set "status=%errorlevel%"
rem After a double click, the window must stay open long enough to be read.
set "unattended="
for %%A in (%*) do if /i "%%~A"=="--check" set "unattended=1"
for %%A in (%*) do if /i "%%~A"=="--autostart" set "unattended=1"
if not defined unattended pause
exit /b %status%
